// The checks that every row of the table goes through. GRADWEAVE_CASE=text keeps the rows with it in their
// name.
#include <set>

#include "testing.h"
#include "trial.h"

using namespace cases;

namespace {

constexpr Setting plainest{};
constexpr std::array settings{
    plainest,
    Setting{DType::float64, Source::unknown_dims, true},
    Setting{DType::float64, Source::constants, true},
    Setting{DType::float32, Source::unknown_rank, false},
    Setting{DType::float32, Source::placeholders, false},
    Setting{DType::float32, Source::placeholders, true},
    Setting{DType::float32, Source::variables, true},
};

bool allows(const Case& row, const Setting& setting) {
  return !(setting.source == Source::unknown_rank && row.needs != Needs::nothing) &&
         !(setting.source == Source::unknown_dims && row.needs == Needs::dims);
}

double rounding(const Setting& setting) { return setting.real == DType::float32 ? 1e-5 : 1e-12; }

/// Its transforms magnify rounding errors. This is the bound that docs/performance.md states.
constexpr double winograd_rounding = 1e-4;

bool uses_winograd(const gw::Profile& profile) {
  return std::ranges::any_of(profile.entries(),
                             [](const auto& entry) { return entry.kernel.starts_with("Winograd"); });
}

bool is_large(const Sample& sample) {
  return std::ranges::any_of(sample, [](const Input& input) { return gw::Shape(input.dims).size() > 2000; });
}

/// Whether only the run can tell some shapes, even from constants.
bool has_open_shapes(const gw::Graph& graph) {
  return std::ranges::any_of(graph.nodes(), [](const gw::Node& node) { return node.type() == "Loop"; });
}

int order_of(const Case& row, const Sample& sample) {
  const auto is_real = [](const Input& input) { return input.dtype == DType::unknown; };
  const auto is_given_real = [&](const Input& input) { return is_real(input) && !input.values.empty(); };
  if (std::ranges::none_of(sample, is_real) || std::ranges::any_of(sample, is_given_real)) return 0;
  return is_large(sample) ? std::min(row.order, 1) : row.order;
}

/// Calls `check` on each sample of each row, and reports the first problem that it returns or throws.
void check_samples(const std::function<std::string(const Case&, const Sample&)>& check) {
  const char* wanted = std::getenv("GRADWEAVE_CASE");
  for (const Case& row : table().cases) {
    if (wanted && row.name.find(wanted) == std::string::npos) continue;
    for (const Sample& sample : row.samples) {
      std::string problem;
      try {
        problem = check(row, sample);
      } catch (const std::exception& error) {
        problem = std::string("throws ") + error.what();
      }
      if (problem.empty()) {
        SUCCEED();
        continue;
      }
      FAIL_CHECK(row.name << " on " << describe(sample) << problem);
      break;
    }
  }
}

std::string check_values(const Case& row, const Sample& sample) {
  const std::vector<Array> expected = row.reference(draw(sample));
  for (const Setting& setting : settings) {
    if (!allows(row, setting)) continue;
    Trial trial(row.build, sample, row.writes, setting);
    gw::Profile profile;
    const std::vector<gw::Tensor> actual = trial.run(trial.outputs, &profile);
    const double tolerance =
        std::max(uses_winograd(profile) ? winograd_rounding : rounding(setting), row.sampling_error);
    if (actual.size() != expected.size()) return "gives " + std::to_string(actual.size()) + " outputs";
    for (size_t index = 0; index < actual.size(); ++index) {
      const Output& output = trial.outputs[index];
      std::string problem = mismatch(actual[index], expected[index], tolerance);
      if (!output.shape().is_compatible_with(actual[index].shape()) ||
          (setting.source == Source::constants && !output.shape().is_known() &&
           !has_open_shapes(trial.graph))) {
        problem = "the inferred shape is " + to_string(output.shape());
      }
      if (output.dtype() != actual[index].dtype())
        problem = "the inferred dtype is " + to_string(output.dtype());
      if (!problem.empty())
        return "(" + describe(setting) + "), output " + std::to_string(index) + ": " + problem;
    }
  }
  return {};
}

/// The plainest setting answers to central differences, and the others to it.
std::string check_gradients(const Case& row, const Sample& sample) {
  std::vector<std::vector<gw::Tensor>> trusted;
  Trial plain(row.build, sample, row.writes, plainest);
  for (int order = 1; order <= order_of(row, sample); ++order) {
    const std::string problem = plain.check_differences(plain.differentiate());
    if (!problem.empty()) return "order " + std::to_string(order) + ": " + problem;
    trusted.push_back(plain.run(plain.gradients));
  }
  for (const Setting& setting : std::span(settings).subspan(1)) {
    if (!allows(row, setting) || trusted.empty()) continue;
    Trial trial(row.build, sample, row.writes, setting);
    for (size_t order = 1; order <= std::min<size_t>(trusted.size(), 2); ++order) {
      trial.differentiate();
      const std::vector<gw::Tensor> actual = trial.run(trial.gradients);
      for (size_t index = 0; index < actual.size(); ++index) {
        std::string problem =
            mismatch(actual[index], to_array(trusted[order - 1][index]), 10 * rounding(setting));
        if (!trial.gradients[index].shape().is_compatible_with(actual[index].shape()))
          problem = "a wrong shape is inferred";
        if (problem.empty()) continue;
        return "(" + describe(setting) + "), order " + std::to_string(order) + ", gradient " +
               std::to_string(index) + ": " + problem;
      }
    }
  }
  return {};
}

std::string check_repeats(const Case& row, const Sample& sample) {
  if (!is_large(sample)) return {};
  const auto bytes_with = [&](int threads) {
    Trial trial(row.build, sample, row.writes, {DType::float32, Source::placeholders, true, threads});
    if (order_of(row, sample) > 0) trial.differentiate();
    trial.outputs.insert(trial.outputs.end(), trial.gradients.begin(), trial.gradients.end());
    std::string bytes;
    for (const gw::Tensor& result : trial.run(trial.outputs))
      bytes.append(static_cast<const char*>(result.data()), result.byte_size());
    return bytes;
  };
  return bytes_with(1) == bytes_with(3) ? "" : "has other bits on three threads";
}

}  // namespace

TEST_CASE("the instruction set is the one that was asked for") {
  if (const char* forced = std::getenv("GRADWEAVE_ISA"))
    CHECK(gw::instruction_set() == std::string_view(forced));
  CHECK_FALSE(gw::instruction_set().empty());
}

TEST_CASE("values, shapes and dtypes agree with the references") { check_samples(check_values); }
TEST_CASE("gradients agree with central differences") { check_samples(check_gradients); }
TEST_CASE("results have the same bits on any number of threads") { check_samples(check_repeats); }

TEST_CASE("mistakes are errors that name the cause") {
  for (const Mistake& row : table().mistakes) {
    for (const Source source : {Source::placeholders, Source::unknown_dims}) {
      const Setting setting{DType::float32, source, true};
      INFO(describe(row.sample) << describe(setting));
      CHECK_THAT(error_of([&] {
                   Trial trial(row.build, row.sample, row.writes, setting);
                   if (row.in_data || source != Source::placeholders) trial.run(trial.outputs);
                 }),
                 says(row.message));
    }
  }
}

TEST_CASE("every op has a case, and a gradient or the word that it has none") {
  using Types = std::set<std::string>;
  Types reached;
  for (const Case& row : table().cases) {
    for (const Source source : {Source::placeholders, Source::unknown_dims}) {
      if (!allows(row, {.source = source})) continue;
      Trial trial(row.build, row.samples[0], row.writes, {.source = source});
      for (int order = 0; order < std::min(2, order_of(row, row.samples[0])); ++order) trial.differentiate();
      for (const gw::Node& node : trial.graph.nodes()) reached.emplace(node.type());
    }
  }
  Types without_case;
  Types without_gradient;
  for (const gw::OpDef* op : gw::builtin_ops()) {
    if (reached.erase(std::string(op->type)) == 0) without_case.emplace(op->type);
    if (!op->gradient) without_gradient.emplace(op->type);
  }
  CAPTURE(without_case, without_gradient);
  CHECK(without_case.empty());
  CHECK(without_gradient.empty());
  INFO("an op that is built but not listed cannot be imported");
  CAPTURE(reached);
  CHECK(reached.empty());
}
