// Built-in functions as layers under their own names.
#include <gradweave/ops.h>

#include "ops/layer_names.h"

namespace gradweave {

AnyLayer::AnyLayer(Output (*op)(const Output& x, std::string_view name))
    : layer_(std::make_shared<Lambda>(Activation(op))) {
  static constexpr std::pair<decltype(op), std::string_view> known[] = {{abs, "abs"},
                                                                        {ceil, "ceil"},
                                                                        {cos, "cos"},
                                                                        {elu, "elu"},
                                                                        {erf, "erf"},
                                                                        {exp, "exp"},
                                                                        {floor, "floor"},
                                                                        {gelu, "gelu"},
                                                                        {identity, "identity"},
                                                                        {log, "log"},
                                                                        {log1p, "log1p"},
                                                                        {log_softmax, "log_softmax"},
                                                                        {negative, "negative"},
                                                                        {reciprocal, "reciprocal"},
                                                                        {relu, "relu"},
                                                                        {relu6, "relu6"},
                                                                        {round, "round"},
                                                                        {rsqrt, "rsqrt"},
                                                                        {sigmoid, "sigmoid"},
                                                                        {sign, "sign"},
                                                                        {silu, "silu"},
                                                                        {sin, "sin"},
                                                                        {softmax, "softmax"},
                                                                        {softplus, "softplus"},
                                                                        {sqrt, "sqrt"},
                                                                        {square, "square"},
                                                                        {stop_gradient, "stop_gradient"},
                                                                        {tanh, "tanh"}};
  for (const auto& [function, name] : known) {
    if (function == op) detail::LayerNames::name_function(*layer_, name);
  }
}

}  // namespace gradweave
