#include "variant.h"

namespace gradweave::kernels::GRADWEAVE_VARIANT {

void fill_table(Table& table) {
  add_maps(table);
  add_reductions(table);
  add_eigen_products(table);
  add_softmax(table);
  add_images(table);
  add_updates(table);
  add_random(table);
  add_packing(table);
  add_panel_product(table);
  add_pool2x2(table);
  add_pooled_filter(table);
  add_winograd(table);
  add_depthwise(table);
  add_attention(table);
  add_bfloat16_product(table);
  add_integer_products(table);
  add_integer_images(table);
}

}  // namespace gradweave::kernels::GRADWEAVE_VARIANT
