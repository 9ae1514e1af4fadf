#include <gradweave/data.h>

#include <numeric>

#include "testing.h"

namespace {

using Ids = std::vector<int64_t>;

Ids up_to(int64_t count) {
  Ids ids(count);
  std::iota(ids.begin(), ids.end(), 0);
  return ids;
}

/// Row r has the id r and the name "r".
gw::Dataset numbered(int64_t count) {
  std::vector<std::string> names;
  for (const int64_t id : up_to(count)) names.push_back(std::to_string(id));
  return {{"id", gw::Tensor::of({count}, up_to(count))}, {"name", gw::Tensor::of({count}, names)}};
}

Ids ids_of(gw::Batches<>&& batches) {
  Ids all;
  for (auto [ids, names] : batches) {
    for (int64_t row = 0; row < ids.size(); ++row) {
      all.push_back(ids.values<int64_t>()[row]);
      REQUIRE(names.values<std::string>()[row] == std::to_string(all.back()));
    }
  }
  return all;
}

Ids sorted(Ids ids) {
  std::ranges::sort(ids);
  return ids;
}

std::vector<Ids> take(gw::Batches<>& batches, int count) {
  std::vector<Ids> taken;
  while (count-- > 0) taken.push_back(batches.next_batch()[0].to_vector<int64_t>());
  return taken;
}

void jitter(gw::Batch& batch, gw::Random& random) {
  for (int64_t& id : batch[0].values<int64_t>()) id += 100 * random.below(1000);
}

class Squares : public gw::DataSource {
 public:
  int64_t size() const override { return 1'000'000'000'000; }
  std::vector<std::string> names() const override { return {"square"}; }
  gw::Batch read(std::span<const int64_t> rows, gw::Random&) const override {
    Ids squares;
    for (const int64_t row : rows) {
      if (row == 4) throw gw::Error("row 4 is unreadable");
      squares.push_back(row * row);
    }
    return {gw::Tensor::of({rows.size()}, squares)};
  }
};

}  // namespace

TEST_CASE("an epoch gives every row once, in a new order each time") {
  const gw::Dataset data = numbered(23);
  const Ids first = ids_of(data.batches({.size = 5}));
  const Ids second = ids_of(data.batches({.size = 5}));
  CHECK(sorted(first) == up_to(23));
  CHECK(sorted(second) == up_to(23));
  CHECK(first != second);
  CHECK(ids_of(numbered(23).batches({.size = 7})) == first);
  const gw::BatchOptions half{.size = 4, .shard = {0, 2}};
  CHECK(ids_of(data.batches(half)) == ids_of(numbered(23).batches(half)));
  CHECK(ids_of(numbered(23).batches({.size = 5, .seed = 1})) != first);
  CHECK(ids_of(data.batches({.size = 100, .shuffle = false})) == up_to(23));
  CHECK(ids_of(data.batches({.size = 5, .drop_remainder = true})).size() == 20);
  CHECK(data.batches({.size = 5}).batches_per_epoch() == 5);
  CHECK(data.batches({.size = 5, .drop_remainder = true}).batches_per_epoch() == 4);
}

TEST_CASE("shards cut each batch in order, and the first ones get the spare rows") {
  const gw::BatchOptions whole{.size = 5, .shuffle = GENERATE(false, true), .prefetch = GENERATE(0, 2)};
  const gw::Dataset data = numbered(11).map([](gw::Batch& batch, gw::Random&) {
    if (batch[0].size() == 0) throw gw::Error("a transform was given no rows");
  });
  gw::BatchOptions options = whole;
  options.from = gw::DataPlace{};
  std::vector<Ids> joined(4);
  std::vector<size_t> sizes;
  for (options.shard.count = 3; options.shard.index < 3; ++options.shard.index) {
    auto batches = data.batches(options);
    for (size_t number = 0; const Ids& part : take(batches, 4)) {
      std::ranges::copy(part, std::back_inserter(joined[number++]));
      sizes.push_back(part.size());
    }
    CHECK(batches.place() == gw::DataPlace{0, 1, 5});
  }
  auto batches = data.batches(whole);
  CHECK(joined == take(batches, 4));
  CHECK(sizes == std::vector<size_t>{2, 2, 1, 2, 2, 2, 0, 2, 1, 1, 0, 1});
  CHECK_THAT(error_of([&] { data.batches({.shard = {2, 2}}); }), says("no shard 2 among 2"));
}

TEST_CASE("the random numbers are SplitMix64's published ones, and are spread evenly") {
  gw::Random random(1234567);
  CHECK(random.bits() == 6457827717110365317U);
  CHECK(random.bits() == 3203168211198807973U);

  std::map<Ids, int> orders;
  double sum = 0, squares = 0;
  for (int draw = 0; draw < 6000; ++draw) {
    ++orders[random.permutation(3)];
    const double value = random.normal();
    sum += value;
    squares += value * value;
  }
  CHECK(orders.size() == 6);
  for (const auto& [order, count] : orders) CHECK(count == Approx(1000).margin(120));
  CHECK(sum / 6000 == Approx(0).margin(0.05));
  CHECK(squares / 6000 == Approx(1).margin(0.07));
}

TEST_CASE("a saved place gives the same batches, with or without prefetching") {
  const gw::Dataset data = numbered(10).map(jitter);
  auto whole = data.batches({.size = 4, .seed = 7});
  const std::vector<Ids> expected = take(whole, 9);
  CHECK(whole.place() == gw::DataPlace{7, 3, 0});

  const int stop = GENERATE(0, 2, 3, 4), prefetch = GENERATE(0, 1, 5);
  auto before = data.batches({.size = 4, .prefetch = prefetch, .from = gw::DataPlace{7}});
  std::vector<Ids> taken = take(before, stop);
  const auto saved = gw::DataPlace::from_numbers(before.place().to_numbers());
  auto after = data.batches({.size = 4, .prefetch = prefetch, .from = saved});
  for (const Ids& ids : take(after, 9 - stop)) taken.push_back(ids);
  CHECK(taken == expected);
  CHECK_FALSE(gw::DataPlace::from_numbers({}));
}

TEST_CASE("map changes a copy, and may change the columns") {
  const gw::Dataset data = numbered(4);
  CHECK(data.map(jitter).column("id").to_vector<int64_t>() != up_to(4));
  CHECK(data.column("id").to_vector<int64_t>() == up_to(4));

  const auto repeat = [](gw::Batch& batch, gw::Random&) { batch.push_back(batch[0]); };
  auto [ids, names, again] = data.map(repeat, {"id", "name", "again"}).batches<3>().next_batch();
  CHECK(ids.to_vector<int>() == again.to_vector<int>());
  CHECK_THAT(error_of([&] { data.map(repeat).column("id"); }), says("a batch has 3 tensors"));
  const auto cut = [](gw::Batch& batch, gw::Random&) { batch[1] = batch[1].rows(0, 1); };
  CHECK_THAT(error_of([&] { data.map(cut).column("id"); }), says("'name' came with the shape [1]"));
}

TEST_CASE("a split is decided by its seed, and loses no row") {
  const auto [kept, held_out] = numbered(20).split(0.25, 3);
  Ids all = ids_of(held_out.batches({.shuffle = false}));
  CHECK(all.size() == 5);
  CHECK(numbered(20).split(0.25, 3).held_out.column("id").to_vector<int64_t>() == all);
  CHECK(numbered(20).split(0.25, 4).held_out.column("id").to_vector<int64_t>() != all);
  for (const int64_t id : ids_of(kept.batches())) all.push_back(id);
  CHECK(sorted(all) == up_to(20));
}

TEST_CASE("rows and columns are picked and converted") {
  const gw::Dataset data = numbered(5).rows(1, 4).rows(1, 3).select({"id", "id"});
  CHECK(data.scale("id", 0.5).column("id").to_vector<float>() == std::vector{1.0F, 1.5F});
  CHECK(data.one_hot("id", 4).column("id").to_vector<int>() == std::vector{0, 0, 1, 0, 0, 0, 0, 1});
  CHECK(data.reshape("id", {1, gw::any}).column("id").shape() == gw::Shape{2, 1, 1});
  CHECK_THAT(error_of([&] { data.one_hot("id", 3).column("id"); }), says("'id': the label 3 is not"));
}

TEST_CASE("a source is read only where it is asked, and its failure arrives in its turn") {
  const int prefetch = GENERATE(0, 3);
  auto batches = gw::Dataset(std::make_shared<Squares>())
                     .batches<1>({.size = 2, .shuffle = false, .prefetch = prefetch});
  CHECK(batches.next_batch()[0].to_vector<int>() == std::vector{0, 1});
  CHECK(batches.next_batch()[0].to_vector<int>() == std::vector{4, 9});
  for (int attempt = 0; attempt < 2; ++attempt)
    CHECK(error_of([&] { batches.next_batch(); }) == "row 4 is unreadable");
  CHECK(batches.place().offset == 4);
}

TEST_CASE("mistakes with data sets are named") {
  const gw::Dataset data = numbered(3);
  const gw::Tensor two(gw::DType::float32, {2}), three(gw::DType::float32, {3});
  CHECK_THAT(error_of([&] {
               gw::Dataset({{"x", two}, {"y", three}});
             }),
             says("'y' has 3 rows, but 'x' has 2"));
  CHECK_THAT(error_of([&] { data.batches<3>(); }), says("call batches<2>()"));
  CHECK_THAT(error_of([&] { data.batches({.size = 0}); }), says("at least one row"));
  CHECK_THAT(error_of([&] { data.batches({.size = 4, .drop_remainder = true}); }),
             says("do not fill one batch"));
  CHECK_THAT(error_of([&] { data.batches({.from = gw::DataPlace{0, 0, 4}}); }), says("other data"));
  CHECK_THAT(error_of([&] { data.rows(1, 1).batches(); }), says("has no rows"));
  CHECK_THAT(error_of([&] { data.rows(2, 4); }), says("no rows 2 to 4"));
  CHECK_THAT(error_of([&] { data.split(0.01); }), says("leaves one part empty"));
  CHECK_THAT(error_of([&] { data.column("label"); }), says("it has 'id', 'name'"));
}
