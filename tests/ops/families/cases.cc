#include "cases.h"

namespace cases {

gw::Variable written(const Output& input) {
  return input.graph().variable(input.node().input(0).node().name());
}

std::vector<Output> raw(std::string_view type, Tensors inputs, gw::Attrs attrs) {
  return inputs[0].graph().add(gw::builtin_op(type), inputs, std::move(attrs)).outputs();
}

Output list(const Output& beside, const Dims& numbers) {
  return gw::constant(beside.graph(), gw::Tensor::of({numbers.size()}, numbers).cast(DType::int32));
}

Output number(const Output& beside, int number) {
  return gw::constant(beside.graph(), gw::Tensor::scalar(number));
}

const Table& table() {
  static const Table all = [] {
    Table rows;
    for (const auto add_family :
         {add_maths, add_products, add_reductions, add_shapes, add_slices, add_networks, add_images,
          add_state, add_imported, add_control, add_mistakes}) {
      add_family(rows);
    }
    return rows;
  }();
  return all;
}

}  // namespace cases
