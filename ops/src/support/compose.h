// What builders and gradients use to make nodes.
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

using Infos = std::vector<TensorInfo>;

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

}  // namespace gradweave
