// Picks the kernels' instruction set. This file is compiled for the baseline.
#include "compute/isa.h"

#include <gradweave/ops/table.h>

#ifdef __linux__
#include <sys/syscall.h>
#include <unistd.h>
#endif

#include <cstdlib>
#include <mutex>

#include "core/fail.h"

namespace gradweave {

namespace kernels {
namespace baseline {
void fill_table(Table& table);
}
namespace v3 {
void fill_table(Table& table);
}
namespace v4 {
void fill_table(Table& table);
}
}  // namespace kernels

namespace {

/// Linux grants it to the whole process, whose signal stacks must then be larger. So it is asked for late.
bool request_amx() {
#ifdef SYS_arch_prctl
  constexpr int request_permission = 0x1023, tile_data = 18;
  return syscall(SYS_arch_prctl, request_permission, tile_data) == 0;
#else
  return false;
#endif
}

/// Those of this build that this processor can run, the best first.
std::vector<KernelVariant> built_variants() {
  std::vector<KernelVariant> variants;
#ifdef __x86_64__
  __builtin_cpu_init();
  [[maybe_unused]] const bool has_v3 = __builtin_cpu_supports("avx2") && __builtin_cpu_supports("fma") &&
                                       __builtin_cpu_supports("bmi") && __builtin_cpu_supports("bmi2");
#ifdef GRADWEAVE_HAS_V4
  const bool has_v4 = has_v3 && __builtin_cpu_supports("avx512f") && __builtin_cpu_supports("avx512vl") &&
                      __builtin_cpu_supports("avx512bw") && __builtin_cpu_supports("avx512dq") &&
                      __builtin_cpu_supports("avx512cd");
  if (has_v4) variants.push_back({"x86-64-v4", kernels::v4::fill_table});
#endif
#ifdef GRADWEAVE_HAS_V3
  if (has_v3) variants.push_back({"x86-64-v3", kernels::v3::fill_table});
#endif
#ifdef GRADWEAVE_HAS_BASELINE
  variants.push_back({"x86-64", kernels::baseline::fill_table});
#endif
#else
  variants.push_back({"generic", kernels::baseline::fill_table});
#endif
  return variants;
}

KernelVariant choose_variant() {
  const std::vector<KernelVariant>& variants = usable_variants();
  if (variants.empty())
    fail("this build has no kernels for this processor; add baseline to GRADWEAVE_KERNELS");
  const char* wanted = std::getenv("GRADWEAVE_ISA");
  // AMX is part of no level, so naming one leaves it out.
  if (!wanted || !*wanted) return {variants[0].name, variants[0].fill_table, request_amx};
  std::string names;
  for (const KernelVariant& variant : variants) {
    if (variant.name == wanted) return variant;
    names += fmt::format("{}{}", names.empty() ? "" : ", ", variant.name);
  }
  fail("GRADWEAVE_ISA is '{}', but this processor can run only: {}", wanted, names);
}

const KernelVariant& chosen_variant() {
  static const KernelVariant chosen = choose_variant();
  return chosen;
}

bool uses_amx() {
  static const bool is_granted =
      chosen_variant().obtain_amx && kernel_table().amx.bfloat16.multiply && chosen_variant().obtain_amx();
  return is_granted;
}

}  // namespace

std::vector<KernelVariant>& usable_variants() {
  static std::vector<KernelVariant> variants = built_variants();
  return variants;
}

std::string_view instruction_set() { return chosen_variant().name; }

const kernels::Table& kernel_table() {
  static const kernels::Table table = [] {
    kernels::Table filled{};
    chosen_variant().fill_table(filled);
    return filled;
  }();
  return table;
}

const RealFormat& real_format(Precision precision) {
  const kernels::Tuned& tuned = kernel_table().tuned;
  if (precision == Precision::float32) return tuned.float32;
  if (uses_amx()) return kernel_table().amx.bfloat16;
  if (tuned.bfloat16.multiply) return tuned.bfloat16;
  static std::once_flag has_warned;
  std::call_once(has_warned, [] {
    warn(fmt::format("bfloat16 needs a processor with AVX512-BF16, so the kernels for {} stay in float32",
                     instruction_set()));
  });
  return tuned.float32;
}

const IntegerFormat& integer_format(bool weights_fit_bytes) {
  const kernels::Table& table = kernel_table();
  if (!weights_fit_bytes || !table.integers.int8.multiply) return table.integers.int16;
  return uses_amx() ? table.amx.int8 : table.integers.int8;
}

}  // namespace gradweave
