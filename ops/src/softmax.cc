// Softmax and its cross-entropies, which never take the logarithm of a probability.
#include <cmath>

#include "isa.h"
#include "numbers.h"
#include "shape_rules.h"
#include "strided_view.h"

namespace gradweave {
namespace {

using Context = const GradientContext&;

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

Infos infer_softmax(const OpContext& context) {
  require_least_rank(context.shape(0), 1, "the logits");
  return infer_like_input(context);
}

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

/// Both cross-entropies give each row's loss, and its derivative: the probabilities less the labels.
Infos infer_cross_entropy(const OpContext& context) {
  const Shape logits =
      merged(with_rank(context.shape(0), 2, "the logits"), context.shape(1), "logits and labels");
  return {{context.dtype(0), {logits[0]}}, {context.dtype(0), logits}};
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

Infos infer_sparse_cross_entropy(const OpContext& context) {
  const Shape logits = with_rank(context.shape(0), 2, "the logits");
  const Shape& labels = context.shape(1);
  if (!labels.is_compatible_with({logits[0]})) {
    fail("the logits {} need one class number for each row, not labels of shape {}", logits, labels);
  }
  const int64_t rows = better_known(logits[0], labels[0]);
  return {{context.dtype(0), {rows}}, {context.dtype(0), {rows, logits[1]}}};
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

Output row_sums(const Output& x) { return reduce_sum(x, -1, {.keep_dims = true}); }

/// For p = softmax(z): dz = p (dp - sum(p dp)).
Output through_softmax(const Output& p, const Output& dp) { return p * (dp - row_sums(p * dp)); }

Output cross_entropy_gradient(Context c) {
  std::vector<Output> terms;
  if (c.gradient(0)) {
    terms.push_back(expand_dims(c.gradient(0), -1) *
                    (c.wanted == 0 ? c.output(1) : -log_softmax(c.input(0))));
  }
  if (c.gradient(1)) {
    terms.push_back(c.wanted == 0 ? through_softmax(softmax(c.input(0)), c.gradient(1)) : -c.gradient(1));
  }
  return terms.size() == 1 ? terms[0] : add_n(terms);
}

constexpr OpDef ops[] = {
    {"Softmax", "T:float", infer_softmax, prepare_softmax,
     [](Context c) { return through_softmax(c.output(), c.gradient()); }},
    {"LogSoftmax", "T:float", infer_softmax, prepare_log_softmax,
     [](Context c) { return c.gradient() - exp(c.output()) * row_sums(c.gradient()); }},
    {"SoftmaxCrossEntropyWithLogits", "T:float, T", infer_cross_entropy, prepare_cross_entropy,
     cross_entropy_gradient},
    {"SparseSoftmaxCrossEntropyWithLogits", "T:float, Tlabels:index", infer_sparse_cross_entropy,
     prepare_sparse_cross_entropy, cross_entropy_gradient, OpKind::pure, true},
};

}  // namespace

Family softmax_ops() { return ops; }

Output softmax(const Output& logits, std::string_view name) { return make("Softmax", {logits}, {}, name); }
Output log_softmax(const Output& logits, std::string_view name) {
  return make("LogSoftmax", {logits}, {}, name);
}

Output attention(const Output& q, const Output& k, const Output& v, const AttentionOptions& options,
                 std::string_view name) {
  const Graph graph = q.graph();
  return compose(graph, name, "attention", [&] {
    const Output scale = rsqrt(cast(dim(q, -1), q.dtype()));
    Output scores = matmul(q, k, {.transpose_b = true}) * scale;
    Output visible = options.mask;
    if (options.causal) {
      const Output queries = expand_dims(range(graph, 0, dim(q, -2)), -1);
      const Output earlier = less_equal(range(graph, 0, dim(k, -2)), queries);
      visible = visible ? logical_and(visible, earlier) : earlier;
    }
    // Finite, so that a query which sees no key gets a plain mean and no NaN.
    if (visible) scores = scores + select(visible, Operand(0).like(q), -1e30);
    return matmul(softmax(scores), v);
  });
}

}  // namespace gradweave
