#include "trial.h"

#include <sstream>

namespace cases {
namespace {

/// The standard's distributions differ between libraries; its engines do not.
double uniform(std::mt19937& random, double low, double high) {
  return static_cast<float>(low + (high - low) * std::ldexp(random() >> 8, -24));
}

gw::Tensor to_tensor(const Array& array, DType dtype) {
  return gw::Tensor::of(gw::Shape(array.dims), array.values).cast(dtype);
}

double typical_magnitude(const Doubles& values) {
  Doubles magnitudes{1};
  for (const double value : values) {
    if (std::isfinite(value)) magnitudes.push_back(std::abs(value));
  }
  const auto middle = magnitudes.begin() + (std::ssize(magnitudes) - 1) / 2;
  std::ranges::nth_element(magnitudes, middle);
  return std::max(1.0, *middle);
}

}  // namespace

std::string describe(const Sample& sample) {
  std::string text;
  for (const Input& input : sample) {
    text += (input.dtype == DType::unknown ? "real" : to_string(input.dtype)) +
            to_string(gw::Shape(input.dims)) + ' ';
  }
  return text;
}

std::string describe(const Setting& setting) {
  constexpr std::array sources{"placeholders", "unknown dimensions", "unknown rank", "constants",
                               "variables"};
  return to_string(setting.real) + ", " + sources[static_cast<int>(setting.source)] +
         (setting.rewrite ? ", rewritten" : "");
}

std::vector<Array> draw(const Sample& sample) {
  std::mt19937 random(1);
  std::vector<Array> arrays;
  for (const Input& input : sample) {
    size_t place = 0;
    arrays.push_back(generate(input.dims, [&](const Index&) -> double {
      if (!input.values.empty()) {
        const double value = input.values.at(place++);
        return input.dtype == DType::unknown ? static_cast<float>(value) : value;
      }
      const double value = uniform(random, input.low, input.high);
      return input.dtype == DType::unknown ? value : std::min(std::floor(value), input.high - 1);
    }));
  }
  return arrays;
}

Array to_array(const gw::Tensor& tensor) { return {tensor.shape().dims(), tensor.to_vector<double>()}; }

std::string mismatch(const gw::Tensor& actual, const Array& expected, double tolerance) {
  if (actual.shape().dims() != expected.dims) {
    return "the shape is " + to_string(actual.shape()) + ", not " + to_string(gw::Shape(expected.dims));
  }
  const Doubles values = actual.to_vector<double>();
  const double floor = typical_magnitude(expected.values);
  const bool is_float32 = actual.dtype() == DType::float32;
  if (!is_floating(actual.dtype())) tolerance = 0;
  for (size_t index = 0; index < values.size(); ++index) {
    const double value = values[index];
    const double wanted = is_float32 ? static_cast<float>(expected.values[index]) : expected.values[index];
    if (value == wanted || (std::isnan(value) && std::isnan(wanted))) continue;
    if (std::isfinite(wanted) && std::abs(value - wanted) <= tolerance * std::max(floor, std::abs(wanted)))
      continue;
    std::ostringstream text;
    text.precision(15);
    text << "element " << index << " is " << value << ", not " << wanted;
    return text.str();
  }
  return {};
}

Trial::Trial(const Build& build, const Sample& sample, size_t writes, const Setting& setting)
    : setting_(setting), session_(graph, {.threads = setting.threads, .rewrite = setting.rewrite}) {
  std::vector<Output> inputs;
  for (const Array& values : draw(sample)) {
    const DType dtype = sample[inputs.size()].dtype;
    const bool is_real = dtype == DType::unknown;
    // Integers may decide a shape, which a variable cannot.
    const Source source =
        !is_real && setting.source == Source::variables ? Source::placeholders : setting.source;
    inputs.push_back(add_input(values, is_real ? setting.real : dtype,
                               inputs.size() < writes ? Source::variables : source));
    if (is_real) reals_.push_back(inputs.back());
  }
  outputs = build(inputs);
}

Output Trial::add_input(const Array& values, DType dtype, Source source) {
  const gw::Tensor tensor = to_tensor(values, dtype);
  const std::string name = "input" + std::to_string(graph.node_count());
  if (source == Source::constants) return gw::constant(graph, tensor, name);
  if (source == Source::variables)
    return gw::variable(graph, name, tensor.shape(), gw::init::values(tensor), {.dtype = dtype});
  gw::Shape shape = tensor.shape();
  if (source == Source::unknown_dims) shape = gw::Shape::of_rank(values.rank());
  if (source == Source::unknown_rank) shape = gw::Shape::unknown();
  return feeds_.emplace_back(gw::placeholder(graph, name, shape, dtype), tensor).tensor;
}

Array Trial::random_like(const Dims& dims) {
  return generate(dims, [&](const Index&) { return uniform(random_, -1, 1); });
}

Output Trial::differentiate() {
  std::vector<Output> terms = gradients.empty() ? outputs : gradients;
  std::erase_if(terms, [](const Output& term) { return !is_floating(term.dtype()); });
  const std::vector<gw::Tensor> values = run(terms);
  Output total = gw::constant(graph, to_tensor(scalar(0), setting_.real));
  for (size_t index = 0; index < terms.size(); ++index) {
    const Array weights = random_like(values[index].shape().dims());
    reals_.push_back(add_input(weights, setting_.real, Source::placeholders));
    total = total + gw::reduce_sum(gw::cast(terms[index], setting_.real) * reals_.back());
  }
  gradients = gw::gradients(total, reals_);
  for (size_t index = 0; index < reals_.size(); ++index) {
    if (!gradients[index]) gradients[index] = gw::zeros_like(reals_[index]);
  }
  return total;
}

std::string Trial::check_differences(const Output& total) {
  const std::mt19937 weights_to_come = random_;
  const std::vector<gw::Tensor> slopes = run(gradients);
  for (size_t index = 0; index < reals_.size(); ++index) {
    gw::Tensor& fed = std::ranges::find(feeds_, reals_[index], &gw::Feed::tensor)->value;
    if (slopes[index].shape() != fed.shape())
      return "gradient " + std::to_string(index) + " has the shape " + to_string(slopes[index].shape());
    const Array centre = to_array(fed);
    const Array direction = random_like(centre.dims);
    const auto total_at = [&](double distance) {
      fed = to_tensor(centre + direction * scalar(distance), DType::float64);
      return session_.run(feeds_, total).item<double>();
    };
    const double slope = sum((to_array(slopes[index]) * direction).values);
    double difference = 0;
    const auto agrees = [&](double step) {
      difference = (total_at(step) - total_at(-step)) / (2 * step);
      const double rounding = 1e-14 * std::abs(total_at(0)) / step;
      return std::abs(slope - difference) <= rounding + 2e-6 * std::max(1.0, std::abs(difference));
    };
    // The mean or the extreme of nothing has no slope. Among many elements, a step may cross a kink.
    if (feeds_[0].value.size() == 0 && !std::isfinite(total_at(0))) continue;
    if (!agrees(1e-6) && !agrees(3e-8)) {
      return "gradient " + std::to_string(index) + " gives the slope " + std::to_string(slope) + ", not " +
             std::to_string(difference);
    }
  }
  random_ = weights_to_come;
  return {};
}

}  // namespace cases
