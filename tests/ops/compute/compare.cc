#include "compare.h"

#include <cmath>
#include <cstring>

namespace {

std::string names_in(const gw::Profile& profile) {
  std::string kernels;
  for (const gw::ProfileEntry& entry : profile.entries()) kernels += entry.kernel + " ";
  return kernels;
}

}  // namespace

gw::Tensor Dice::tensor(const gw::Shape& shape, double zeros) {
  gw::Tensor values(gw::DType::float32, shape);
  const auto unit = [&] { return static_cast<double>(engine_() >> 11) * 0x1p-53; };
  for (float& value : values.values<float>())
    value = zeros > 0 && unit() < zeros ? 0 : static_cast<float>(2 * unit() - 1);
  return values;
}

std::vector<gw::Tensor> evaluate(const Model& model, const std::vector<gw::Tensor>& inputs,
                                 const Setting& setting) {
  const gw::Graph graph;
  std::vector<gw::Output> sources;
  gw::Feeds feeds;
  std::vector<gw::Node> writes;
  for (const gw::Tensor& input : inputs) {
    const std::string name = "input" + std::to_string(sources.size());
    if (setting.uses_variables && !sources.empty()) {
      const gw::Variable variable =
          gw::variable(graph, name, input.shape(), gw::init::values(input), {setting.dtype});
      sources.push_back(variable);
      if (setting.trains) writes.push_back(gw::assign(variable, -variable).node());
    } else {
      feeds.emplace_back(sources.emplace_back(gw::placeholder(graph, name, input.shape(), setting.dtype)),
                         input.cast(setting.dtype));
    }
  }
  return gw::Session(graph, setting.options)
      .run(feeds, model(sources), writes, gw::RunOptions{setting.profile});
}

bool have_same_bits(const gw::Tensor& a, const gw::Tensor& b) {
  return std::memcmp(a.data(), b.data(), a.byte_size()) == 0;
}

double relative_error(const gw::Tensor& found, const gw::Tensor& expected) {
  REQUIRE(found.shape() == expected.shape());
  const gw::Graph graph;
  const gw::Output a = gw::constant(graph, found.cast(gw::DType::float64));
  const gw::Output b = gw::constant(graph, expected.cast(gw::DType::float64));
  const gw::Output error = gw::reduce_max(gw::abs(a - b)) / gw::maximum(gw::reduce_max(gw::abs(b)), 1e-30);
  return gw::Session(graph, {.threads = 1, .rewrite = false}).run(error).item<double>();
}

std::vector<gw::Output> with_gradients(std::vector<gw::Output> results,
                                       const std::vector<gw::Output>& inputs) {
  gw::Output loss = gw::reduce_sum(gw::square(results[0]));
  for (const gw::Output& result : std::span(results).subspan(1))
    loss = loss + gw::reduce_sum(gw::square(result));
  const std::vector<gw::Output> slopes = gw::gradients(loss, inputs);
  results.insert(results.begin(), slopes.begin(), slopes.end());
  return results;
}

std::string check_tuned(const Model& model, const std::vector<gw::Tensor>& inputs, gw::Precision precision,
                        double tolerance) {
  gw::Profile profile;
  gw::Profile steady_profile;
  const auto on = [&](int threads) { return gw::SessionOptions{.threads = threads, .precision = precision}; };
  const auto exact =
      evaluate(model, inputs, {.dtype = gw::DType::float64, .options = {.threads = 1, .rewrite = false}});
  const auto plain = evaluate(model, inputs, {.options = {.threads = 1, .rewrite = false}});
  const auto tuned = evaluate(model, inputs, {.options = on(1), .profile = &profile});
  const auto trained = evaluate(model, inputs, {.options = on(1), .uses_variables = true, .trains = true});
  const auto shared = evaluate(model, inputs, {.options = on(3)});
  const auto shared_trained =
      evaluate(model, inputs, {.options = on(5), .uses_variables = true, .trains = true});
  const auto steady =
      evaluate(model, inputs, {.options = on(1), .uses_variables = true, .profile = &steady_profile});
  const auto shared_steady = evaluate(model, inputs, {.options = on(4), .uses_variables = true});
  for (size_t result = 0; result < exact.size(); ++result) {
    CAPTURE(result, profile.table(), steady_profile.table());
    REQUIRE(relative_error(plain[result], exact[result]) < 1e-4);
    REQUIRE(relative_error(tuned[result], exact[result]) < tolerance);
    REQUIRE(relative_error(tuned[result], plain[result]) < tolerance);
    REQUIRE(relative_error(steady[result], exact[result]) < tolerance);
    REQUIRE(relative_error(trained[result], exact[result]) < tolerance);
    REQUIRE(have_same_bits(tuned[result], shared[result]));
    REQUIRE(have_same_bits(steady[result], shared_steady[result]));
    REQUIRE(have_same_bits(trained[result], shared_trained[result]));
  }
  return names_in(profile);
}

std::string kernels_of(const Model& model, const std::vector<gw::Tensor>& inputs, Setting setting) {
  gw::Profile profile;
  setting.profile = &profile;
  evaluate(model, inputs, setting);
  return names_in(profile);
}
