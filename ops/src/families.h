// The families of built-in ops, and what their builders and gradients share.
#pragma once

#include <gradweave/core.h>
#include <gradweave/ops/arrays.h>
#include <gradweave/ops/losses.h>
#include <gradweave/ops/math.h>
#include <gradweave/ops/nn.h>
#include <gradweave/ops/random.h>
#include <gradweave/ops/reductions.h>
#include <gradweave/ops/table.h>

#include "core/arithmetic.h"
#include "core/fail.h"
#include "core/structural_ops.h"

namespace gradweave {

using Family = std::span<const OpDef>;
using Infos = std::vector<TensorInfo>;

Family activation_ops();
Family arithmetic_ops();
Family convolution_ops();
Family depthwise_ops();
Family filling_ops();
Family function_ops();
Family gathering_ops();
Family joining_ops();
Family logic_ops();
Family normalization_ops();
Family ordering_ops();
Family passing_ops();
Family pooling_ops();
Family product_ops();
Family random_ops();
Family rearranging_ops();
Family reduction_ops();
Family shape_ops();
Family slicing_ops();
Family softmax_ops();
Family update_ops();

/// Adds a built-in op to the graph of its inputs.
Node make_node(std::string_view type, const std::vector<Output>& inputs, Attrs attrs = {},
               std::string_view name = {});
Output make(std::string_view type, const std::vector<Output>& inputs, Attrs attrs = {},
            std::string_view name = {});
/// The same for two operands, of which one may be a plain number.
Output make_binary(std::string_view type, const Operand& a, const Operand& b, std::string_view name = {});

/// Builds an op that consists of several nodes, in a scope of its own.
Output compose(const Graph& graph, std::string_view name, std::string_view default_name,
               const std::function<Output()>& build);

/// Constants of int32, or of int64 where a number needs it.
Output integer(const Graph& graph, int64_t number);
Output integers(const Graph& graph, const std::vector<int64_t>& numbers);
/// For gradients that need an input's value as the graph is built.
std::vector<int64_t> known_integers(const Output& tensor);
int known_rank(const Output& tensor);

/// Sums `gradient` over the axes along which `operand` was broadcast.
Output unbroadcast(const Output& gradient, const Output& operand);
/// A node that gives the gradients of several inputs. The first of them to be asked for has it built.
Node shared_by_inputs(const GradientContext& context,
                      const std::function<Node(const std::string& name)>& build);
/// The gradient of an op that computes a gradient and has none itself. Throws.
Output no_second_derivative(const GradientContext& context);

/// A rewrite hook for ops that change nothing unless they change the number of elements, such as the sums
/// over no axes that broadcasting's gradients leave.
void drop_if_same_size(plan::Rewriter& rewriter);

}  // namespace gradweave
