// Softmax in three passes, so that exp runs over whole vectors even when the rows are short.
#include "reduce.h"

namespace gradweave::kernels::GRADWEAVE_VARIANT {
namespace {

/// May pass over a NaN, which still reaches the whole row through its sum.
template <class T>
struct QuickMax {
  static constexpr T neutral = Max<T>::neutral;
  static T combine(T a, T b) { return larger(a, b); }
};

template <class T>
T blocked_sum(const T* row, int64_t length) {
  constexpr int64_t block = 4096;
  double sum = 0;
  for (int64_t first = 0; first < length; first += block) {
    sum += reduce_row<Sum<T>>(row + first, smaller(block, length - first));
  }
  return static_cast<T>(sum);
}

template <class T>
void softmax(const T* logits, T* probabilities, T* maxima, T* sums, int64_t rows, int64_t classes) {
  for (int64_t row = 0; row < rows; ++row) {
    const T largest = maxima[row] = reduce_row<QuickMax<T>>(logits + row * classes, classes);
#pragma omp simd
    for (int64_t place = row * classes; place < (row + 1) * classes; ++place) {
      probabilities[place] = logits[place] - largest;
    }
  }
  exponentiate(probabilities, rows * classes);
  for (int64_t row = 0; row < rows; ++row) {
    sums[row] = blocked_sum(probabilities + row * classes, classes);
    const T scale = 1 / sums[row];
#pragma omp simd
    for (int64_t place = row * classes; place < (row + 1) * classes; ++place) probabilities[place] *= scale;
  }
}

}  // namespace

void add_softmax(Table& table) {
  table.float32.softmax = softmax<float>;
  table.float64.softmax = softmax<double>;
}

}  // namespace gradweave::kernels::GRADWEAVE_VARIANT
