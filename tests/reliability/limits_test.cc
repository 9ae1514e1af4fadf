// Past a limit the refusal is quick and names the limit. Below it, nothing takes quadratic time or memory.
#include <gradweave/gradweave.h>
#include <zlib.h>

#include "cap.h"
#include "events/records.h"
#include "graph/graph_text.h"

namespace {

using gw::DType;
using gw::Output;

/// A gzip file of `head` and then so many MiB of the digit 1.
fs::path write_packed(const TempFolder& folder, const std::string& head, int megabytes) {
  const auto packed = [&](const std::string& bytes) {
    gzFile file = gzopen((folder / "member").c_str(), "wb9");
    gzwrite(file, bytes.data(), bytes.size());
    gzclose(file);
    return content_of(folder / "member");
  };
  std::string bytes = packed(head);
  const std::string megabyte = packed(std::string(1 << 20, '1'));
  for (int count = 0; count < megabytes; ++count) bytes += megabyte;
  return folder.write("packed.gz", bytes);
}

}  // namespace

TEST_CASE("limits are set as a whole, and only to what the formats allow") {
  const TemporaryLimits limits({.rank = 3, .graph_nodes = 2});
  CHECK_THAT(error_of([] { gw::set_limits({.rank = 255}); }), says("Limits::rank must be from 1 to 254"));
  CHECK_THAT(error_of([] { gw::set_limits({.run_bytes = 0}); }), says("Limits::run_bytes"));
  CHECK(gw::limits().rank == 3);
  CHECK(gw::Shape::of_rank(3).rank() == 3);
  CHECK_THAT(error_of([] { gw::Shape::of_rank(4); }),
             says("a shape of 4 dimensions is over the limit (Limits::rank is 3)"));

  const gw::Graph g;
  const Output y = -gw::placeholder(g, "x", {});
  CHECK_THAT(error_of([&] { gw::abs(y); }), says("Abs 'Abs'") && says("Limits::graph_nodes is 2"));
  CHECK_THAT(error_of([] { gw::parse_graph(node("a", "NoOp") + node("b", "NoOp") + node("c", "NoOp")); }),
             says("a graph of 3 nodes"));
}

TEST_CASE("a graph that asks for terabytes is refused at its node") {
  const gw::Graph g;
  const Output one = gw::constant(g, gw::Tensor(DType::float32, {1, 1, 1, 1}));
  CHECK_THAT(run_error(gw::fill(g, {1 << 20, 1 << 20}, 1, DType::float32, "a")),
             says("'a'") && says("Limits::tensor_bytes"));
  CHECK_THAT(run_error(gw::tile(one, {1 << 20, 1 << 20, 1, 1}, "b")),
             says("'b'") && says("Limits::tensor_bytes"));
  CHECK_THAT(run_error(gw::pad(one, {{0, 1 << 30}, {1 << 30, 0}, {}, {}}, "c")),
             says("'c'") && says("Limits::tensor_bytes"));
  CHECK_THAT(run_error(gw::range(g, 0, 1e15, 1, DType::int64, "d")),
             says("'d'") && says("Limits::tensor_bytes"));
  CHECK_THAT(run_error(gw::variable(g, "e", {1L << 40}, gw::init::zeros())),
             says("'e'") && says("Limits::tensor_bytes"));
  // It has no elements, but a kernel might walk along its other axes.
  CHECK_THAT(run_error(gw::broadcast_to(one, {1 << 30, 1 << 30, 0, 1}, "f")),
             says("'f'") && says("Limits::tensor_bytes"));

  CHECK_THAT(capped_error([] {
               gw::parse_graph(constant("c", "DT_FLOAT", "dim { size: 1000000000000 }", "float_val: 1"));
             }),
             says("Const 'c'") && says("Limits::repeated_bytes"));
}

TEST_CASE(
    "a run that needs too much is refused, by the limit or for lack of memory, and the session goes on") {
  const gw::Graph g;
  const Output rows = gw::placeholder(g, "rows", {}, DType::int32);
  const Output total = gw::reduce_sum(gw::cumsum(gw::fill(g, {rows, 1 << 20}, 1, DType::float32, "large")));
  gw::Session session(g, {.threads = 2});
  const auto error_for = [&](int count) {
    return capped_error([&] { session.run({{rows, count}}, total); });
  };
  CHECK(error_for(1) == "(no error)");
  CHECK_THAT(error_for(1000), says("Fill 'large': out of memory"));
  const TemporaryLimits limits({.run_bytes = 100 << 20});
  CHECK_THAT(error_for(20), says("Cumsum") && says("Limits::run_bytes"));
  CHECK(session.run({{rows, 2}}, total).item<int>() == 3 << 20);
}

TEST_CASE("a kernel that runs out of memory on any thread names its node") {
  const gw::OpDef greedy{.type = "Greedy",
                         .infer = [](const gw::OpContext&) { return std::vector<gw::TensorInfo>{}; },
                         .prepare =
                             [](const gw::OpContext&) {
                               return gw::Kernel{[](const gw::Buffers&) {
                                 gw::parallel_for(64, [](int64_t, int) { throw std::bad_alloc(); });
                               }};
                             },
                         .kind = gw::OpKind::stateful};
  const gw::Graph g;
  const gw::Node node = g.add(greedy, {}, {}, "hog");
  CHECK(error_of([&] { gw::Session(g, {.threads = 3}).run(node); }) == "Greedy 'hog': out of memory");
}

TEST_CASE("a packed file is refused before it fills the memory") {
  const TempFolder folder;
  const TemporaryLimits limits({.unpacked_bytes = 1 << 30});
  const auto over = says("packed.gz' is over the limit (Limits::unpacked_bytes");
  using namespace std::string_literals;
  CHECK_THAT(capped_error([&] { gw::read_idx(write_packed(folder, "\0\0\x08\1\x7F\0\0\0"s, 2032)); }), over);
  CHECK_THAT(capped_error([&] { gw::read_csv(write_packed(folder, "a,b\n", 2000)); }), over);
  CHECK(gw::read_text(write_packed(folder, "a", 130)).size() == 1 + (130 << 20));
}

TEST_CASE("a record that is too large is refused before it is read") {
  const TempFolder folder;
  constexpr uint64_t size = uint64_t{3} << 30;
  CHECK_THAT(capped_error([&] { gw::import_graph(write_hollow(folder, "g.pb", "", size)); }),
             says("g.pb") && says("Limits::record_bytes"));
  CHECK_THAT(capped_error([&] { const gw::Checkpoint opened(write_hollow(folder, "m.index", "", size)); }),
             says("m.index") && says("Limits::record_bytes"));

  const TemporaryLimits limits({.record_bytes = 1 << 20});
  std::string record;
  summary::append_record(record, std::string(2 << 20, 'x'));
  CHECK_THAT(capped_error([&] { summary::read_runs(folder.write("tfevents", record)); }),
             says("tfevents") && says("Limits::record_bytes"));
  CHECK_THAT(capped_error([&] { gw::import_graph("/dev/zero"); }),
             says("/dev/zero") && says("Limits::record_bytes"));
}

TEST_CASE("a safetensors header or index is refused before it fills the memory") {
  const TempFolder folder;
  const auto error_for = [](const fs::path& path) {
    return capped_error([&] { const gw::Checkpoint opened(path); });
  };
  const auto length = [](uint64_t bytes) {
    return std::string(reinterpret_cast<char*>(&bytes), sizeof bytes);
  };
  constexpr uint64_t large = uint64_t{1} << 30;
  CHECK_THAT(error_for(write_hollow(folder, "a.safetensors", length(large), 8 + large)),
             says("at most 100000000"));
  CHECK_THAT(error_for(write_hollow(folder, "a.index.json", "{", large)), says("at most 100000000"));
  const std::string nested = "{\"a\":" + std::string(40 << 20, '[') + std::string(40 << 20, ']') + "}";
  CHECK_THAT(error_for(folder.write("b.safetensors", length(nested.size()) + nested)),
             says("more than 8 deep"));
}

TEST_CASE("a picture is refused for the pixels that it announces, and for its passes") {
  using namespace std::string_literals;
  const TempFolder folder;
  // A progressive grey JPEG, whose scans all set the mean of the first block.
  const auto error_for = [&](const std::string& side, int scans) {
    std::string bytes = "\xFF\xD8\xFF\xDB\0\x43\0"s + std::string(64, 1) + "\xFF\xC2\0\x0B\x08"s + side +
                        side + "\1\1\x11\0\xFF\xC4\0\x14\0\1"s + std::string(16, 0);
    for (int scan = 0; scan < scans; ++scan) bytes += "\xFF\xDA\0\x08\1\1\0\0\0\0\x7F"s;
    return capped_error([&] { gw::read_picture(folder.write("a.jpg", bytes + "\xFF\xD9")); });
  };
  CHECK(error_for("\0\x08"s, 500) == "(no error)");
  CHECK_THAT(error_for("\0\x08"s, 501), says("more than 500 scans"));
  CHECK_THAT(error_for("\xEA\x60", 1), says("60000 x 60000 pixels, which is more than max_pixels"));
}

TEST_CASE("a loop is refused for its steps, its rows and its depth") {
  const gw::Graph g;
  const Output zero = gw::constant(g, gw::Tensor::scalar(0.0F));
  const auto repeated = [&](int64_t steps, const Output& row) {
    const auto body = [&](const std::vector<Output>& state, const std::vector<Output>&) {
      return gw::ScanStep{{state[0] + 1}, {row + state[0]}};
    };
    return gw::scan(body, {zero}, {}, {.steps = gw::constant(g, gw::Tensor::scalar(steps))});
  };
  const TemporaryLimits limits({.run_bytes = 1 << 30, .loop_steps = int64_t{1} << 40});
  CHECK_THAT(run_error(repeated(int64_t{1} << 41, zero).state[0]), says("Limits::loop_steps"));
  CHECK_THAT(run_error(gw::reduce_sum(repeated(1 << 20, gw::fill(g, {1024}, 1)).stacked[0])),
             says("Limits::run_bytes"));

  const Output yes = gw::less(gw::variable(g, "v", {}, gw::init::zeros()), 1);
  const std::function<Output(int)> nested = [&](int depth) {
    if (depth == 0) return zero + 1;
    return gw::cond(
        yes, [&] { return std::vector{nested(depth - 1)}; }, [&] { return std::vector{zero}; })[0];
  };
  CHECK(run_error(nested(64)) == "(no error)");
  CHECK_THAT(run_error(nested(65)), says("nest more than 64 deep"));
}

// Quadratic growth would take gigabytes or minutes for each of these.
TEST_CASE("graphs of awkward shapes stay within linear time and memory") {
  constexpr int count = 20'000;
  const gw::Graph g;
  const Output x = gw::placeholder(g, "x", {2});
  const gw::Tensor value = vector_of({-1, 1});
  const Cap cap(1500, 60);

  SECTION("a chain of writes to different variables") {
    Output last = x;
    for (int index = 0; index < count; ++index) {
      last = gw::assign(gw::variable(g, "v" + std::to_string(index), {2}, gw::init::zeros()), last);
    }
    CHECK(gw::Session(g, {.threads = 1}).run({{x, value}}, last).to_vector<float>() == Floats{-1, 1});
  }
  SECTION("many readers of one tensor, which differ only in an attribute") {
    std::vector<Output> terms;
    for (int index = 0; index < 3 * count; ++index) terms.push_back(gw::leaky_relu(x, index));
    const Output sum = gw::add_n(terms);
    CHECK(gw::Session(g, {.threads = 1}).run({{x, value}}, sum).to_vector<float>()[1] == 3 * count);
  }
  SECTION("many placeholders that are not fed") {
    Output sum = x;
    for (int index = 0; index < 3 * count; ++index) sum = sum + gw::placeholder(g, "p", {2});
    CHECK_THAT(error_of([&] { gw::Session(g).run(sum); }), says("nor were 59991 more"));
  }
}
