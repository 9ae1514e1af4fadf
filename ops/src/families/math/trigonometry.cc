// The circular and hyperbolic functions that are too rare for the kernel table.
#include <cmath>

#include "compute/isa.h"
#include "families/elementwise.h"

namespace gradweave {
namespace {

template <double (*function)(double)>
Kernel prepare_each(const OpContext& context) {
  return for_real(context.dtype(0), [&]<class T>(T) -> Kernel {
    return {[count = context.shape(0).size()](const Buffers& data) {
      parallel_ranges(count, elements_per_task / 8, [&](int64_t begin, int64_t end, int) {
        std::transform(data.in<T>(0) + begin, data.in<T>(0) + end, data.out<T>() + begin,
                       [](T x) { return static_cast<T>(function(x)); });
      });
    }};
  });
}

template <double (*function)(double), Output (*slope)(const Output& x)>
constexpr OpDef rare_function(std::string_view type) {
  return {.type = type,
          .inputs = "T:float",
          .infer = infer_like_input,
          .prepare = prepare_each<function>,
          .gradient = [](Context c) { return c.gradient() * slope(c.input(0)); }};
}

Output tan_slope(const Output& x) { return reciprocal(square(cos(x))); }
Output asin_slope(const Output& x) { return rsqrt(1 - square(x)); }
Output acos_slope(const Output& x) { return -asin_slope(x); }
Output atan_slope(const Output& x) { return reciprocal(1 + square(x)); }
Output sinh_slope(const Output& x) { return make("Cosh", {x}); }
Output cosh_slope(const Output& x) { return make("Sinh", {x}); }
Output asinh_slope(const Output& x) { return rsqrt(square(x) + 1); }
Output acosh_slope(const Output& x) { return rsqrt(square(x) - 1); }
Output atanh_slope(const Output& x) { return reciprocal(1 - square(x)); }

}  // namespace

Family trigonometric_ops() {
  static constexpr OpDef ops[] = {
      rare_function<::tan, tan_slope>("Tan"),       rare_function<::asin, asin_slope>("Asin"),
      rare_function<::acos, acos_slope>("Acos"),    rare_function<::atan, atan_slope>("Atan"),
      rare_function<::sinh, sinh_slope>("Sinh"),    rare_function<::cosh, cosh_slope>("Cosh"),
      rare_function<::asinh, asinh_slope>("Asinh"), rare_function<::acosh, acosh_slope>("Acosh"),
      rare_function<::atanh, atanh_slope>("Atanh"),
  };
  return ops;
}

}  // namespace gradweave
