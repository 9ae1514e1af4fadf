#include "compute/softmax.h"

#include <algorithm>
#include <cmath>

#include "compute/isa.h"
#include "compute/strided_view.h"
#include "support/numbers.h"
#include "support/shape_rules.h"

namespace gradweave {
namespace {

/// One row of logits, whose probabilities lie in `result`.
template <class T>
struct Row {
  int64_t index;
  int64_t classes;
  const T* logits;
  T* result;
  T largest;
  T sum;
};

/// Puts the softmax of input 0 into the last output, and then calls `finish(data, row)` on each row.
template <class T, class Finish>
Kernel softmax_kernel(const OpContext& context, Finish finish) {
  const int64_t classes = context.shape(0)[-1];
  const int64_t rows = count_between(context.shape(0), 0, context.shape(0).rank() - 1);
  const int64_t grain = ceil_div(elements_per_task / 8, std::max<int64_t>(classes, 1));
  return {[=, softmax = real_kernels<T>().softmax](const Buffers& data) {
            parallel_ranges(rows, grain, [&](int64_t begin, int64_t end, int worker) {
              const T* logits = data.in<T>(0);
              T* results = data.out<T>(data.outputs.size() - 1);
              T* maxima = data.worker_scratch<T>(worker);
              T* sums = maxima + grain;
              softmax(logits + begin * classes, results + begin * classes, maxima, sums, end - begin,
                      classes);
              for (int64_t row = begin; row < end; ++row) {
                finish(data, Row<T>{row, classes, logits + row * classes, results + row * classes,
                                    maxima[row - begin], sums[row - begin]});
              }
            });
          },
          0, 2 * grain * sizeof(T)};
}

}  // namespace

Kernel prepare_softmax(const OpContext& context) {
  return for_real(context.dtype(0), [&]<class T>(T) {
    return softmax_kernel<T>(context, [](const Buffers&, const Row<T>&) {});
  });
}

Kernel prepare_log_softmax(const OpContext& context) {
  return for_real(context.dtype(0), [&]<class T>(T) {
    return softmax_kernel<T>(context, [](const Buffers&, const Row<T>& row) {
      const T log_sum = std::log(row.sum);
#pragma omp simd
      for (int64_t place = 0; place < row.classes; ++place)
        row.result[place] = (row.logits[place] - row.largest) - log_sum;
    });
  });
}

Kernel prepare_cross_entropy(const OpContext& context) {
  return for_real(context.dtype(0), [&]<class T>(T) {
    return softmax_kernel<T>(context, [](const Buffers& data, const Row<T>& row) {
      const T* labels = data.in<T>(1) + row.index * row.classes;
      const T log_sum = std::log(row.sum);
      double loss = 0;
      for (int64_t place = 0; place < row.classes; ++place) {
        // A class that is masked with a logit of minus infinity costs nothing.
        if (labels[place] != 0) loss += labels[place] * (log_sum - (row.logits[place] - row.largest));
        row.result[place] -= labels[place];
      }
      data.out<T>()[row.index] = static_cast<T>(loss);
    });
  });
}

Kernel prepare_sparse_cross_entropy(const OpContext& context) {
  const DType dtype = context.dtype(1);
  Kernel kernel = for_real(context.dtype(0), [&]<class T>(T) {
    return softmax_kernel<T>(context, [dtype](const Buffers& data, const Row<T>& row) {
      const int64_t label = Indices(dtype, data.inputs[1])[row.index];
      data.out<T>()[row.index] = std::log(row.sum) - (row.logits[label] - row.largest);
      row.result[label] -= 1;
    });
  });
  kernel.run = [run = std::move(kernel.run), dtype, logits = context.shape(0)](const Buffers& data) {
    Indices(dtype, data.inputs[1]).check(logits[0], logits[1], "label");
    run(data);
  };
  return kernel;
}

}  // namespace gradweave
