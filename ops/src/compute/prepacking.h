#pragma once

#include <gradweave/core.h>

namespace gradweave {

/// How to bring weights into the form in which a kernel reads them. Without a name, it reads them as they
/// are.
struct Prepacking {
  /// These two tell the forms of one tensor apart.
  std::string name;
  std::string variant;
  TensorInfo output;
  Kernel kernel;
  /// Whether it only puts every element in another place, among zeros.
  bool only_packs = true;
};

}  // namespace gradweave
