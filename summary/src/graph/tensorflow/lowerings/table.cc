#include "graph/tensorflow/lowerings/lowerings.h"

namespace gradweave::tf {

Lower find_lowering(std::string_view type) {
  static const Family families[] = {array_lowerings(),    block_lowerings(),  math_lowerings(),
                                    sampling_lowerings(), update_lowerings(), window_lowerings()};
  for (const Family& family : families) {
    if (const auto row = std::ranges::find(family, type, &Lowering::type); row != family.end())
      return row->lower;
  }
  return nullptr;
}

}  // namespace gradweave::tf
