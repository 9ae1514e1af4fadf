#include <omp.h>
#include <sched.h>

#include <cfenv>
#include <cfloat>
#include <latch>
#include <thread>

#include "small_ops.h"
#include "system/cpu_budget.h"
#include "testing.h"

using namespace small;
using gw::Buffers;
using gw::Session;

namespace {

/// Runs `action` as a kernel of a new session.
void in_kernel(int threads, const std::function<void(const Buffers&)>& action) {
  const Graph g;
  const Output x = placeholder(g, "x", {});
  Session(g, {.threads = threads}).run({{x, 0}}, call(x, action));
}

float half_of_the_smallest_normal() {
  volatile float smallest = FLT_MIN;
  return smallest / 2;
}

}  // namespace

TEST_CASE("parallel_for makes each call once, and gives each worker scratch of its own") {
  for (const int threads : {1, 2, 3, 8}) {
    for (const int count : {0, 1, 2, 5, 1000}) {
      std::vector<std::atomic<int>> calls(count);
      std::atomic<bool> clash = false;
      in_kernel(threads, [&](const Buffers& data) {
        gw::parallel_for(count, [&](int64_t task, int worker) {
          volatile int64_t& scratch = *data.worker_scratch<int64_t>(worker);
          scratch = task;
          gw::parallel_for(2, [&](int64_t, int) { ++calls[task]; });
          if (scratch != task || worker >= threads) clash = true;
        });
      });
      CHECK(std::count(calls.begin(), calls.end(), 2) == count);
      CHECK_FALSE(clash);
    }
  }
}

TEST_CASE("of several tasks that fail, the first gives the message") {
  for (const int threads : {1, 4}) {
    const auto fail_from_17 = [](int64_t task, int) {
      if (task >= 17) throw gw::Error("task " + std::to_string(task));
    };
    CHECK(error_of([&] {
            in_kernel(threads, [&](const Buffers&) { gw::parallel_for(100, fail_from_17); });
          }) == "Call 'Call': task 17");
  }
}

TEST_CASE("every worker flushes subnormals, and the caller's floating-point mode is restored") {
  std::fesetround(FE_UPWARD);
  std::latch all_at_work(3);
  std::atomic<int> as_wanted = 0;
  in_kernel(3, [&](const Buffers&) {
    gw::parallel_for(3, [&](int64_t, int) {
      all_at_work.arrive_and_wait();
      volatile float one = 1;
      as_wanted += half_of_the_smallest_normal() == 0 && one + 1e-10F == 1;
    });
  });
  const std::string error = error_of([] { in_kernel(1, [](const Buffers&) { throw gw::Error("stop"); }); });
  volatile float one = 1;
  const bool rounds_up = one + 1e-10F > 1;
  std::fesetround(FE_TONEAREST);

  CHECK(as_wanted == 3);
  CHECK_THAT(error, says("stop"));
  CHECK(rounds_up);
  CHECK(half_of_the_smallest_normal() > 0);
}

TEST_CASE("a run inside the user's own OpenMP region stays on its thread") {
  std::atomic<int> strays = 0;
  std::atomic<int> tasks = 0;
#pragma omp parallel num_threads(2)
  {
    const std::thread::id caller = std::this_thread::get_id();
    in_kernel(4, [&](const Buffers&) {
      gw::parallel_for(50, [&](int64_t, int) {
        strays += std::this_thread::get_id() != caller;
        ++tasks;
      });
    });
  }
  CHECK(tasks == 100);
  CHECK(strays == 0);
}

TEST_CASE("runs that only read overlap") {
  const Graph g;
  const Output x = placeholder(g, "x", {});
  std::latch all_inside(4);
  const std::function<void(const Buffers&)> meet = [&](const Buffers&) { all_inside.arrive_and_wait(); };
  const Variable v = scalar_variable(g, "v", 100);
  const Output y = plus(call(plus(x, v), meet), x);
  Session session(g, {.threads = 2});
  session.value(v);
  Floats results(4);
  {
    std::vector<std::jthread> threads;
    for (int id = 0; id < 4; ++id)
      threads.emplace_back([&, id] { results[id] = session.run({{x, id}}, y).item<float>(); });
  }
  CHECK(results == Floats{100, 102, 104, 106});
}

TEST_CASE("readers never see half of a step, and do not starve the writers") {
  const Graph g;
  const Variable up = scalar_variable(g, "up", 0);
  const Variable down = scalar_variable(g, "down", 0);
  const gw::Node step =
      gw::group({increment(up, number(g, 1)).node(), increment(down, number(g, -1)).node()});
  const Output balance = plus(up, down);
  Session session(g, {.max_plans = 1});
  std::atomic<int> torn = 0;
  {
    std::vector<std::jthread> readers;
    for (int id = 0; id < 3; ++id) {
      readers.emplace_back([&](const std::stop_token& stop) {
        while (!stop.stop_requested()) torn += session.run(balance).item<float>() != 0;
      });
    }
    const auto train = [&] {
      for (int turn = 0; turn < 200; ++turn) session.run(step);
    };
    const std::jthread first(train);
    const std::jthread second(train);
  }
  CHECK(torn == 0);
  CHECK(session.value(up).item<float>() == 400);
}

TEST_CASE("the default team respects OpenMP's limit and the affinity mask") {
  const int limit = omp_get_max_threads();
  omp_set_num_threads(1);
  CHECK(Session(Graph()).threads() == 1);
  CHECK(Session(Graph(), {.threads = 3}).threads() == 3);
  omp_set_num_threads(limit);

  int pinned_team = 0;
  std::jthread([&] {
    cpu_set_t one_cpu{};
    CPU_SET(sched_getcpu(), &one_cpu);
    if (sched_setaffinity(0, sizeof(one_cpu), &one_cpu) == 0) pinned_team = Session(Graph()).threads();
  }).join();
  CHECK(pinned_team == 1);
}

TEST_CASE("a container's CPU quota is read from either kind of cgroup") {
  const TempFolder root;
  const auto quota = [&] { return gw::cgroup_cpu_quota(root.path()).value_or(0); };
  CHECK(quota() == 0);

  root.write("proc/self/cgroup", "0::/pod/job\n");
  root.write("sys/fs/cgroup/pod/job/cpu.max", "max 100000\n");
  CHECK(quota() == 0);
  root.write("sys/fs/cgroup/pod/job/cpu.max", "850000 100000\n");
  CHECK(quota() == 8);
  root.write("sys/fs/cgroup/cpu.max", "50000 100000\n");
  CHECK(quota() == 1);

  root.write("proc/self/cgroup", "5:cpuset:/other\n4:cpu,cpuacct:/docker/abc\n");
  root.write("sys/fs/cgroup/cpu/cpu.cfs_period_us", "100000\n");
  root.write("sys/fs/cgroup/cpu/cpu.cfs_quota_us", "-1\n");
  CHECK(quota() == 0);
  root.write("sys/fs/cgroup/cpu/cpu.cfs_quota_us", "300000\n");
  CHECK(quota() == 3);
}
