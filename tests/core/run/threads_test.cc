#include <omp.h>
#include <sched.h>
#include <sys/wait.h>
#include <unistd.h>

#include <cfenv>
#include <cfloat>
#include <latch>
#include <mutex>
#include <thread>

#include "small_ops.h"
#include "system/cpu_budget.h"
#include "testing.h"

// ThreadSanitizer defines it.
extern "C" [[gnu::weak]] void __tsan_init();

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

namespace {

int thread_count() {
  return static_cast<int>(std::distance(std::filesystem::directory_iterator("/proc/self/task"), {}));
}

}  // namespace

TEST_CASE("a session goes on with a whole team in a forked child", "[fork]") {
  if (__tsan_init) return;  // ThreadSanitizer allows no new threads there.
  const Graph g;
  const Output x = placeholder(g, "x", {});
  const std::function<void(const Buffers&)> meet = [](const Buffers&) {
    std::latch both(2);
    gw::parallel_for(2, [&](int64_t, int) { both.arrive_and_wait(); });
  };
  const Output y = call(x, meet);
  std::optional<Session> session(std::in_place, g, gw::SessionOptions{.threads = 2});
  session->run({{x, 0}}, y);
  const pid_t child = fork();
  if (child == 0) {
    alarm(60);
    session->run({{x, 0}}, y);
    session.reset();
    _exit(7);
  }
  int status = 0;
  waitpid(child, &status, 0);
  CHECK((WIFEXITED(status) && WEXITSTATUS(status) == 7));
}

TEST_CASE("all callers of a session share one team") {
  constexpr int team = 6, callers = 8;
  const Graph g;
  const Output x = placeholder(g, "x", {});
  const std::function<void(const Buffers&)> meet = [](const Buffers&) {
    std::latch all(team);
    gw::parallel_for(team, [&](int64_t, int) { all.arrive_and_wait(); });
  };
  const Output y = call(x, meet);
  Session session(g, {.threads = team});
  session.run({{x, 0}}, y);
  const int before = thread_count();
  std::mutex in_turn;
  std::latch have_run(callers), counted(1);
  std::vector<std::jthread> threads;
  for (int caller = 0; caller < callers; ++caller) {
    threads.emplace_back([&] {
      {
        const std::lock_guard turn(in_turn);
        session.run({{x, 0}}, y);
      }
      have_run.count_down();
      counted.wait();
    });
  }
  have_run.wait();
  CHECK(thread_count() <= before + callers);
  counted.count_down();
}

TEST_CASE("a worker that is held up costs only its own task") {
  std::atomic<int> done = 0;
  in_kernel(2, [&](const Buffers&) {
    gw::parallel_for(100, [&](int64_t task, int) {
      while (task == 50 && done < 99) std::this_thread::yield();
      ++done;
    });
  });
  CHECK(done == 100);
}

TEST_CASE("runs go on while another thread plans") {
  static std::latch is_planning(1), has_served(1);
  static constexpr gw::OpDef slow{.type = "SlowToPlan",
                                  .infer =
                                      [](const gw::OpContext&) {
                                        return std::vector<gw::TensorInfo>{{gw::DType::float32, {0}}};
                                      },
                                  .prepare =
                                      [](const gw::OpContext&) {
                                        is_planning.count_down();
                                        has_served.wait();
                                        return gw::Kernel{[](const Buffers&) {}};
                                      }};
  const Graph g;
  const Output x = placeholder(g, "x", {});
  const Output late = g.add(slow, {x}).output(), sum = plus(x, scalar_variable(g, "v", 1));
  Session session(g);
  const std::jthread planner([&] { session.run({{x, 0}}, late); });
  is_planning.wait();
  CHECK(session.run({{x, 2}}, sum).item<float>() == 3);
  has_served.count_down();
}
