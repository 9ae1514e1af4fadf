// Past a limit the refusal is quick and names the limit. Below it, nothing takes quadratic time or memory.
#include <gradweave/gradweave.h>
#include <sys/resource.h>
#include <unistd.h>
#include <zlib.h>

#include <ctime>

#include "events/records.h"
#include "files.h"
#include "graph/graph_text.h"

namespace {

using gw::DType;
using gw::Output;

/// While it lives, the process cannot map more than `megabytes` anew, and dies after `seconds` more of
/// processor time.
class Cap {
 public:
  Cap(rlim_t megabytes, rlim_t seconds) {
    rlim_t pages = 0;
    std::ifstream("/proc/self/statm") >> pages;
    lower(RLIMIT_AS, pages * getpagesize() + (megabytes << 20));
    lower(RLIMIT_CPU, std::clock() / CLOCKS_PER_SEC + 1 + seconds);
  }
  Cap(const Cap&) = delete;
  Cap& operator=(const Cap&) = delete;
  ~Cap() {
    for (const auto& [resource, old] : saved_) setrlimit(resource, &old);
  }

 private:
  void lower(decltype(RLIMIT_AS) resource, rlim_t value) {
    rlimit& old = saved_[resource];
    getrlimit(resource, &old);
    const rlimit lowered{std::min(value, old.rlim_max), old.rlim_max};
    REQUIRE(setrlimit(resource, &lowered) == 0);
  }

  std::map<decltype(RLIMIT_AS), rlimit> saved_;
};

template <class Action>
std::string capped_error(const Action& action) {
  const Cap cap(400, 20);
  return error_of(action);
}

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

/// A file that begins with `head`, and whose other bytes take no room on the disk.
fs::path write_hollow(const TempFolder& folder, const std::string& name, const std::string& head,
                      uint64_t size) {
  fs::resize_file(folder.write(name, head), size);
  return folder / name;
}

std::string run_error(const Output& output) {
  return capped_error([&] { gw::Session(output.graph(), {.threads = 1}).run(output.node()); });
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
