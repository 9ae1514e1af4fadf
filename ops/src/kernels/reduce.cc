// Reductions along rows and down columns. Callers cut long axes into pieces, which keeps sums from drifting.
#include "reduce.h"

namespace gradweave::kernels::GRADWEAVE_VARIANT {
namespace {

template <class Rule, class T>
void reduce_rows(const void* input, void* output, int64_t count, int64_t length) {
  for (int64_t row = 0; row < count; ++row) {
    static_cast<T*>(output)[row] = reduce_row<Rule>(static_cast<const T*>(input) + row * length, length);
  }
}

/// Takes four rows at a time, which saves three quarters of the stores.
template <class Rule, class T>
void reduce_columns(const void* input, void* output, int64_t count, int64_t width, int64_t stride) {
  T* results = static_cast<T*>(output);
  const T* row = static_cast<const T*>(input);
  for (int64_t column = 0; column < width; ++column) results[column] = Rule::neutral;
  for (; count >= 4; count -= 4, row += 4 * stride) {
#pragma omp simd
    for (int64_t column = 0; column < width; ++column) {
      const T first = Rule::combine(row[column], row[column + stride]);
      const T second = Rule::combine(row[column + 2 * stride], row[column + 3 * stride]);
      results[column] = Rule::combine(results[column], Rule::combine(first, second));
    }
  }
  for (; count > 0; --count, row += stride) {
#pragma omp simd
    for (int64_t column = 0; column < width; ++column) {
      results[column] = Rule::combine(results[column], row[column]);
    }
  }
}

template <class Rule, class T>
constexpr Reduction reduction{reduce_rows<Rule, T>, reduce_columns<Rule, T>};

struct All {
  static constexpr uint8_t neutral = 1;
  static uint8_t combine(uint8_t a, uint8_t b) { return (a != 0) & (b != 0); }
};

Reduction find_reduction(const char* op, DType dtype) {
  if (is(op, "All")) return reduction<All, uint8_t>;
  return for_dtype(dtype, [=]<class T>(T) -> Reduction {
    if (is(op, "Sum")) return reduction<Sum<T>, T>;
    if (is(op, "Prod")) return reduction<Prod<T>, T>;
    if (is(op, "Max") || is(op, "Any")) return reduction<Max<T>, T>;
    if (is(op, "Min")) return reduction<Min<T>, T>;
    return {};
  });
}

template <class T>
void spread(const void* values, void* rows, int64_t count, int64_t length) {
  for (int64_t index = 0; index < count; ++index) {
    const T value = static_cast<const T*>(values)[index];
    T* row = static_cast<T*>(rows) + index * length;
#pragma omp simd
    for (int64_t column = 0; column < length; ++column) row[column] = value;
  }
}

RowFunction find_spread(DType dtype) {
  return for_dtype(dtype, []<class T>(T) -> RowFunction { return spread<T>; });
}

template <class T>
void channel_sums(const T* x, const T* x_centre, const T* y, const T* y_centre, T* sums, T* products,
                  int64_t rows, int64_t channels) {
  set_zero(sums, channels);
  set_zero(products, channels);
  const auto add_rows = [&]<int count>(int64_t first) {
#pragma omp simd
    for (int64_t channel = 0; channel < channels; ++channel) {
      T sum = 0;
      T product = 0;
#pragma GCC unroll 8
      for (int row = 0; row < count; ++row) {
        const int64_t place = (first + row) * channels + channel;
        const T centred = y[place] - y_centre[channel];
        sum += centred;
        product += centred * (x[place] - x_centre[channel]);
      }
      sums[channel] += sum;
      products[channel] += product;
    }
  };
  int64_t row = 0;
  for (; row + 8 <= rows; row += 8) add_rows.template operator()<8>(row);
  for (; row < rows; ++row) add_rows.template operator()<1>(row);
}

/// With enough partial sums that no addition waits for the one before.
template <class T>
T sum_of_squares(const T* x, int64_t count) {
  constexpr int ways = 64;
  T partial[ways] = {};
  int64_t done = 0;
  for (; done + ways <= count; done += ways) {
#pragma GCC unroll 64
    for (int way = 0; way < ways; ++way) partial[way] += x[done + way] * x[done + way];
  }
  T rest = 0;
  for (; done < count; ++done) rest += x[done] * x[done];
  return rest + reduce_row<Sum<T>>(partial, ways);
}

}  // namespace

void add_reductions(Table& table) {
  table.float32.sum_of_squares = sum_of_squares<float>;
  table.float64.sum_of_squares = sum_of_squares<double>;
  table.find_reduction = find_reduction;
  table.find_spread = find_spread;
  table.float32.channel_sums = channel_sums<float>;
  table.float64.channel_sums = channel_sums<double>;
}

}  // namespace gradweave::kernels::GRADWEAVE_VARIANT
