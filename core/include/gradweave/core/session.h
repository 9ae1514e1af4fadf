#pragma once

#include <gradweave/core/graph.h>
#include <gradweave/core/profile.h>

#include <array>
#include <memory_resource>
#include <tuple>

namespace gradweave {

enum class Precision {
  float32,
  /// Products, convolutions and attention round their operands to bfloat16 and sum in float32, wherever that
  /// is faster. All else stays float32. A processor without the instructions gives a warning, and uses
  /// float32.
  bfloat16,
};

struct SessionOptions {
  /// 0 fits the team to the affinity mask, the container's CPU quota and OMP_NUM_THREADS.
  int threads = 0;
  /// False runs each node as it was written, with the general kernels.
  bool rewrite = true;
  /// How many plans are kept. Each set of feeds, feed shapes and fetches needs one. More than 64 are kept
  /// only while they take less than about 32 MB together.
  int max_plans = 1024;
  /// Stops at the first node that gives NaN or Inf, and names it. Slow; implies `rewrite = false`.
  bool check_numerics = false;
  Precision precision = Precision::float32;
};

class Session;

namespace detail {
class RunObserver;
}

struct RunOptions {
  /// Receives the time of each kernel.
  Profile* profile = nullptr;
  /// For the profile: does all tasks on the calling thread, and times each.
  bool time_tasks = false;
  /// A `Watch`, for a run that takes a training step.
  detail::RunObserver* watch = nullptr;
};

/// The value of one tensor for one run. A plain number takes the tensor's dtype.
struct Feed {
  Feed(Output tensor, Tensor value) : tensor(std::move(tensor)), value(std::move(value)) {}
  template <Number T>
  Feed(const Output& tensor, T number) : Feed(tensor, convert(tensor, Tensor::scalar(number))) {}

  Output tensor;
  Tensor value;

 private:
  static Tensor convert(const Output& tensor, const Tensor& number);
};

using Feeds = std::vector<Feed>;

namespace detail {
struct SessionState;

/// Gathers the arguments of one `run` without touching the heap, and hands out its results.
class RunCall {
 public:
  void ask(const Output& tensor) { fetches.push_back(&tensor); }
  void ask(const Node& node) { targets.push_back(&node); }
  void ask(const RunOptions& given) { options = given; }
  template <class Item>
  void ask(const std::vector<Item>& items) {
    for (const Item& item : items) ask(item);
  }

  std::tuple<Tensor> answer(const Output&) { return {std::move(results[answered_++])}; }
  std::tuple<> answer(const Node&) { return {}; }
  std::tuple<> answer(const std::vector<Node>&) { return {}; }
  std::tuple<> answer(const RunOptions&) { return {}; }
  template <std::derived_from<Output> Item>
  std::tuple<std::vector<Tensor>> answer(const std::vector<Item>& items) {
    std::vector<Tensor> values(items.size());
    for (Tensor& value : values) value = std::move(results[answered_++]);
    return {std::move(values)};
  }

 private:
  std::array<std::byte, 1024> buffer_;
  std::pmr::monotonic_buffer_resource memory_{buffer_.data(), buffer_.size()};
  size_t answered_ = 0;

 public:
  std::span<const Feed> feeds;
  std::pmr::vector<const Output*> fetches{&memory_};
  std::pmr::vector<const Node*> targets{&memory_};
  std::pmr::vector<Tensor> results{&memory_};
  RunOptions options;
};

/// Stands around a run, which it starts by calling `execute`.
class RunObserver {
 public:
  virtual ~RunObserver() = default;
  virtual void observe(Session& session, const RunCall& call, const std::function<void()>& execute) = 0;
};
}  // namespace detail

/// What `Session::run` takes after the feeds: an Output, a Node, a vector of either, or RunOptions.
template <class T>
concept Fetchable = requires(detail::RunCall call, const T& argument) {
  call.answer(argument);
};

/// Holds the values of a graph's variables and runs the graph. Copies refer to the same session.
///
/// Any number of threads may run at once. A run that writes variables or draws random numbers waits until it
/// has the session to itself.
class Session {
 public:
  explicit Session(const Graph& graph, SessionOptions options = {});

  /// Computes what is asked for, and only that. Each Output gives a Tensor, each vector of them a vector, and
  /// Nodes give nothing. One result is returned as it is, several as a tuple:
  ///
  ///     auto [cost, guess] = session.run({{x, images}, {y, labels}}, loss, prediction, train);
  ///
  /// Results share storage with nothing. A node sees just the writes that it depends on. A run that fails
  /// on its input has written nothing, unless the failing node depends on a write.
  template <Fetchable... Fetches>
  auto run(std::initializer_list<Feed> feeds, const Fetches&... fetches) {
    return run_with({feeds.begin(), feeds.size()}, fetches...);
  }
  template <Fetchable... Fetches>
  auto run(const Feeds& feeds, const Fetches&... fetches) {
    return run_with(feeds, fetches...);
  }
  template <Fetchable... Fetches>
  auto run(const Fetches&... fetches) {
    return run_with({}, fetches...);
  }

  /// A copy of the variable's value.
  Tensor value(const Variable& variable);
  /// Copies `value`, which must have the variable's dtype and shape.
  void set_value(const Variable& variable, const Tensor& value);

  Graph graph() const;
  int threads() const;

 private:
  friend struct detail::Handles;

  template <class... Fetches>
  auto run_with(std::span<const Feed> feeds, const Fetches&... fetches) {
    detail::RunCall call;
    call.feeds = feeds;
    (call.ask(fetches), ...);
    execute(call);
    // Braces fix the order in which the answers are taken.
    std::tuple<decltype(call.answer(fetches))...> answers{call.answer(fetches)...};
    auto results = std::apply([](auto&... parts) { return std::tuple_cat(std::move(parts)...); }, answers);
    constexpr size_t count = std::tuple_size_v<decltype(results)>;
    if constexpr (count == 1) {
      return std::get<0>(std::move(results));
    } else if constexpr (count > 1) {
      return results;
    }
  }
  void execute(detail::RunCall& call);

  std::shared_ptr<detail::SessionState> state_;
};

}  // namespace gradweave
