// large_checkpoint FOLDER COUNT: saves a variable of COUNT int32s, changes it and resumes. Prints the sum of
// three far-apart elements after that, and the peak memory in bytes before the save and at the end.
#include <fmt/core.h>
#include <gradweave/ops.h>
#include <gradweave/summary.h>
#include <sys/resource.h>

namespace gw = gradweave;

int main(int count, char** arguments) {
  if (count != 3) return 2;
  const int64_t size = std::stoll(arguments[2]);
  const gw::Graph g;
  const auto large = gw::variable(g, "large", {size}, gw::init::zeros(), {.dtype = gw::DType::int32});
  const auto places = gw::constant(g, gw::Tensor::of<int64_t>({3}, {0, size / 2, size - 1}));
  const auto raise =
      gw::scatter_add(large, places, gw::constant(g, gw::Tensor::of<int32_t>({3}, {1, 20, 300})));
  const auto probe = gw::reduce_sum(gw::gather(large, places));
  const auto peak_bytes = [] {
    rusage usage{};
    getrusage(RUSAGE_SELF, &usage);
    return usage.ru_maxrss * 1024;
  };

  gw::Session session(g);
  session.run(raise.node());
  const int64_t before = peak_bytes();
  gw::Saver saver(session, arguments[1]);
  saver.save({});
  session.run(raise.node());
  saver.resume();
  fmt::print("{} {} {}\n", session.run(probe).item<int>(), before, peak_bytes());
}
