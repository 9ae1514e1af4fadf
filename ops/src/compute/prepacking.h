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
};

}  // namespace gradweave
