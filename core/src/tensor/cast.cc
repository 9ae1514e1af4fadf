// Conversions between element types, and to text.
#include <bit>
#include <cmath>
#include <limits>
#include <ostream>

#include "core/arithmetic.h"
#include "core/fail.h"

namespace gradweave {
namespace {

struct Half {
  uint16_t bits;
  operator float() const {
    const int exponent = (bits >> 10) & 31;
    const auto fraction = static_cast<float>(bits & 1023);
    float size = exponent == 0 ? std::ldexp(fraction, -24) : std::ldexp(fraction + 1024, exponent - 25);
    if (exponent == 31) size = fraction == 0 ? INFINITY : NAN;
    return bits >> 15 ? -size : size;
  }
};

struct BrainFloat {
  uint16_t bits;
  operator float() const { return std::bit_cast<float>(uint32_t{bits} << 16); }
};

/// The bits of the nearest 16-bit real with this many bits of fraction. Ties go to the even one.
uint16_t round_to_16_bits(double value, int fraction_bits) {
  const int bias = (1 << (14 - fraction_bits)) - 1, infinity = (2 * bias + 1) << fraction_bits;
  const int sign = std::signbit(value) ? 0x8000 : 0;
  if (!std::isfinite(value)) return sign | infinity | (std::isnan(value) ? 1 << (fraction_bits - 1) : 0);
  const int exponent = std::max(std::ilogb(value), 1 - bias);
  const auto units = static_cast<int>(std::nearbyint(std::ldexp(std::abs(value), fraction_bits - exponent)));
  return sign | std::min(((exponent + bias - 1) << fraction_bits) + units, infinity);
}

template <class Visitor>
bool visit_arithmetic(DType dtype, const Visitor& visit) {
  switch (dtype) {
    case DType::float32: visit(float{}); break;
    case DType::float64: visit(double{}); break;
    case DType::boolean: visit(bool{}); break;
    case DType::int8: visit(int8_t{}); break;
    case DType::int16: visit(int16_t{}); break;
    case DType::int32: visit(int32_t{}); break;
    case DType::int64: visit(int64_t{}); break;
    case DType::uint8: visit(uint8_t{}); break;
    case DType::uint16: visit(uint16_t{}); break;
    case DType::uint32: visit(uint32_t{}); break;
    case DType::uint64: visit(uint64_t{}); break;
    default: return false;
  }
  return true;
}

template <class To, class From>
To convert_one(From value) {
  if constexpr (!std::is_arithmetic_v<From>) {
    return convert_one<To>(static_cast<float>(value));
  } else {
    if constexpr (std::is_floating_point_v<From> && std::is_integral_v<To> && !std::is_same_v<To, bool>) {
      using Limits = std::numeric_limits<To>;
      if (std::isnan(value)) return 0;
      if (value >= static_cast<From>(Limits::max())) return Limits::max();
      if (value <= static_cast<From>(Limits::min())) return Limits::min();
    }
    return static_cast<To>(value);
  }
}

void convert(const Tensor& source, DType dtype, void* target) {
  if ((dtype == DType::float16 || dtype == DType::bfloat16) && source.dtype() != DType::string) {
    std::ranges::transform(source.to_vector<double>(), static_cast<uint16_t*>(target), [&](double value) {
      return round_to_16_bits(value, dtype == DType::float16 ? 10 : 7);
    });
    return;
  }
  bool converted = false;
  visit_arithmetic(dtype, [&]<class To>(To) {
    const auto read = [&]<class From>(From) {
      const auto* from = static_cast<const From*>(source.data());
      std::transform(from, from + source.size(), static_cast<To*>(target), convert_one<To, From>);
      converted = true;
    };
    if (source.dtype() == DType::float16) read(Half{});
    if (source.dtype() == DType::bfloat16) read(BrainFloat{});
    visit_arithmetic(source.dtype(), read);
  });
  if (!converted) fail("cannot convert {} to {}", source.dtype(), dtype);
}

std::string element_text(const Tensor& element) {
  if (element.dtype() == DType::string) return '"' + element.item<std::string>() + '"';
  std::string text;
  if (!visit_arithmetic(element.dtype(), [&]<class T>(T) { text = fmt::format("{}", element.item<T>()); })) {
    text = fmt::format("{}", element.item<float>());
  }
  return text;
}

void append_text(const Tensor& tensor, bool shorten, size_t depth, std::string& text) {
  if (tensor.shape().rank() == 0) {
    text += element_text(tensor);
    return;
  }
  constexpr int64_t edge = 3;
  const std::vector<int64_t>& dims = tensor.shape().dims();
  const Shape row_shape(std::vector<int64_t>(dims.begin() + 1, dims.end()));
  const std::string separator = dims.size() == 1 ? ", " : ",\n" + std::string(depth + 1, ' ');
  text += '[';
  for (int64_t row = 0; row < dims[0] && tensor.size() > 0; ++row) {
    if (row > 0) text += separator;
    if (shorten && row == edge && dims[0] > 2 * edge) {
      text += "..." + separator;
      row = dims[0] - edge;
    }
    append_text(tensor.rows(row, row + 1).reshape(row_shape), shorten, depth + 1, text);
  }
  text += ']';
}

}  // namespace

Tensor Tensor::cast(DType wanted) const {
  if (wanted == dtype()) return *this;
  Tensor result = uninitialized(wanted, shape());
  convert(*this, wanted, result.data());
  return result;
}

void Tensor::read_item(DType wanted, void* value) const {
  if (size() != 1) fail("item() needs a tensor of one element, not one of shape {}", shape());
  if (wanted == dtype()) {
    copy_elements(wanted, data(), value, 1);
  } else {
    convert(*this, wanted, value);
  }
}

void convert_elements(DType from, const void* source, DType to, void* target, int64_t count) {
  Tensor elements = Tensor::uninitialized(from, {count});
  copy_elements(from, source, elements.data(), count);
  convert(elements, to, target);
}

Tensor convert_number(const Tensor& number, DType dtype) {
  Tensor converted = number.cast(dtype);
  if (!is_floating(dtype) && dtype != DType::float16 && dtype != DType::bfloat16 &&
      converted.item<double>() != number.item<double>()) {
    fail("the number {} does not fit the type {}; cast the tensor to a type that holds it", to_string(number),
         dtype);
  }
  return converted;
}

std::string to_string(const Tensor& tensor) {
  std::string text;
  append_text(tensor, tensor.size() > 1000, 0, text);
  return text;
}

std::ostream& operator<<(std::ostream& stream, const Tensor& tensor) { return stream << to_string(tensor); }

}  // namespace gradweave
