#pragma once

#include <gradweave/core/op.h>
#include <gradweave/core/session.h>

#include "kernels/table.h"

namespace gradweave {

struct KernelVariant {
  std::string_view name;
  void (*fill_table)(kernels::Table&);
  /// Whether to use `Table::amx`. It is asked once, when the first narrow product is planned.
  bool (*obtain_amx)() = nullptr;
};

/// The best first. Tests add one of their own, before any kernel is used.
std::vector<KernelVariant>& usable_variants();

/// The kernels for this processor, or those that GRADWEAVE_ISA names. Throws if it cannot run those.
const kernels::Table& kernel_table();

using RealFormat = kernels::Format<kernels::PanelProduct>;

/// float32 in the place of a precision for which the processor lacks the instructions, with one warning.
const RealFormat& real_format(Precision precision = Precision::float32);
inline bool is_narrow(const RealFormat& format) { return format.group > 1; }
/// A kernel's name in the profile.
inline std::string named(const std::string& kernel, const RealFormat& format) {
  return is_narrow(format) ? "Bf16" + kernel : kernel;
}

using IntegerFormat = kernels::Format<kernels::IntegerProduct>;

/// The quickest on this processor for weights that lie within a signed byte's range, or that may not.
const IntegerFormat& integer_format(bool weights_fit_bytes);

template <class T>
const kernels::RealKernels<T>& real_kernels() {
  if constexpr (std::is_same_v<T, float>) {
    return kernel_table().float32;
  } else {
    return kernel_table().float64;
  }
}

/// Calls `prepare` with a float or a double.
template <class Prepare>
Kernel for_real(DType dtype, const Prepare& prepare) {
  return dtype == DType::float32 ? prepare(float()) : prepare(double());
}

}  // namespace gradweave
