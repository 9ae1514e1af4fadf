// The example of docs/extending.md is built and run as the test `docs_extending`.
#include "api.h"

namespace {

/// Swaps the halves of a pair.
constexpr gw::OpDef swap_op{
    .type = "Swap",
    .inputs = "float64",
    .infer = [](const gw::OpContext& op) -> std::vector<gw::TensorInfo> {
      if (!op.shape(0).is_compatible_with({2})) throw gw::Error("needs a pair");
      return {{op.dtype(0), {2}}};
    },
    .prepare = [](const gw::OpContext&) -> gw::Kernel {
      return {[](const gw::Buffers& data) {
        std::reverse_copy(data.in<double>(0), data.in<double>(0) + 2, data.out<double>());
      }};
    },
};

gw::Output swapped(const gw::Output& x, gw::Output (*gradient)(const gw::GradientContext&)) {
  gw::OpDef op = swap_op;
  op.gradient = gradient;
  return x.graph().add(op, {x}).output();
}

gw::Output right_gradient(const gw::GradientContext& node) {
  return swapped(node.gradient(), right_gradient);
}

}  // namespace

TEST_CASE("the gradient checker tells a right gradient from one that lands on the wrong element") {
  const gw::Graph g;
  const gw::Output x = gw::placeholder(g, "x", {gw::any}, gw::DType::float64);
  const gw::Feeds feeds{{x, gw::Tensor::of<double>({2}, {1, 2})}};
  gw::Session session(g);
  const gw::Output y = swapped(x, right_gradient);
  CHECK(gw::gradient_error(session, y, feeds) < 1e-6);
  CHECK(gw::gradient_error(session, gw::gradient(y * y * x, x), feeds) < 1e-6);
  CHECK(gw::gradient_error(session,
                           swapped(x, [](const gw::GradientContext& node) { return node.gradient(); }),
                           feeds) > 0.1);
  CHECK(gw::gradient_error(session, swapped(x, gw::not_differentiable), feeds) > 0.1);
}

TEST_CASE("mistakes in and with a user's own op name the node") {
  const gw::Graph g;
  const gw::Output x = gw::placeholder(g, "x", {gw::any}, gw::DType::float64);
  const gw::Output y = swapped(x, nullptr);
  CHECK(error_of([&] {
          gw::Session(g).run({{x, gw::Tensor(x.dtype(), {3})}}, y);
        }) == "Swap 'Swap': needs a pair");
  CHECK(error_of([&] { gw::gradient(y, x); }) ==
        "cannot differentiate Swap 'Swap': the op has no gradient; give its OpDef one, or use stop_gradient");
  const auto summed = [](const gw::GradientContext& node) { return gw::reduce_sum(node.gradient()); };
  CHECK_THAT(error_of([&] { gw::gradient(swapped(x, summed), x); }), says("but its gradient is float64 []"));
}
