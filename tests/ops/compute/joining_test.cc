#include "compare.h"

TEST_CASE("tensors are joined and split by several tasks, however few rows they have") {
  const int64_t rows = GENERATE(1, 3, 4001);
  const std::vector<int64_t> widths{70'001 / rows, 0, 3, 50'003 / rows};
  Dice dice(5);
  const gw::Graph g;
  gw::Feeds feeds;
  std::vector<gw::Output> parts;
  for (const int64_t width : widths) {
    parts.push_back(gw::placeholder(g, "part" + std::to_string(parts.size()), {rows, width}));
    feeds.emplace_back(parts.back(), dice.tensor({rows, width}));
  }
  std::vector<float> expected;
  for (int64_t row = 0; row < rows; ++row) {
    for (const gw::Feed& part : feeds)
      std::ranges::copy(part.value.rows(row, row + 1).to_vector<float>(), std::back_inserter(expected));
  }
  const gw::Output whole = gw::concat(parts, 1);
  gw::Session session(g, {.threads = 4});
  gw::Profile profile;
  const gw::Tensor joined = session.run(feeds, whole, gw::RunOptions{&profile, true});
  const bool is_joined = joined.to_vector<float>() == expected;
  CHECK(is_joined);
  CHECK(profile.entries()[0].tasks >= 3);

  for (size_t place = 0;
       const gw::Tensor& part : session.run({{whole, joined}}, gw::split_sizes(whole, widths, 1))) {
    const bool is_back = part.to_vector<float>() == feeds[place++].value.to_vector<float>();
    CHECK(is_back);
  }
}

TEST_CASE("the columns of a stack of one tensor can be summed") {
  Dice dice(2);
  check_tuned(
      [](const auto& in) {
        return std::vector{gw::reduce_sum(gw::stack({gw::relu(in[0])}), {0, 1})};
      },
      {dice.tensor({4, 3})});
}
