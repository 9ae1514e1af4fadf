// Picks the kernels' instruction set. This file is compiled for the baseline.
#include "isa.h"

#include <gradweave/ops/table.h>

#include <cstdlib>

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
namespace emulated {
void fill_table(Table& table);
}
}  // namespace kernels

namespace {

struct Variant {
  std::string_view name;
  void (*fill_table)(kernels::Table&);
};

/// Those that this processor can run, the best first.
std::vector<Variant> usable_variants() {
  std::vector<Variant> variants;
#ifdef __x86_64__
  __builtin_cpu_init();
  const bool has_v3 = __builtin_cpu_supports("avx2") && __builtin_cpu_supports("fma") &&
                      __builtin_cpu_supports("bmi") && __builtin_cpu_supports("bmi2");
  const bool has_v4 = has_v3 && __builtin_cpu_supports("avx512f") && __builtin_cpu_supports("avx512vl") &&
                      __builtin_cpu_supports("avx512bw") && __builtin_cpu_supports("avx512dq") &&
                      __builtin_cpu_supports("avx512cd");
  if (has_v4) variants.push_back({"x86-64-v4", kernels::v4::fill_table});
  if (has_v3) variants.push_back({"x86-64-v3", kernels::v3::fill_table});
  variants.push_back({"x86-64", kernels::baseline::fill_table});
#else
  variants.push_back({"generic", kernels::baseline::fill_table});
#endif
#ifdef GRADWEAVE_EMULATED_KERNELS
  variants.push_back({"emulated-16", kernels::emulated::fill_table});
#endif
  return variants;
}

Variant choose_variant() {
  const std::vector<Variant> variants = usable_variants();
  const char* wanted = std::getenv("GRADWEAVE_ISA");
  if (!wanted || !*wanted) return variants[0];
  std::string names;
  for (const Variant& variant : variants) {
    if (variant.name == wanted) return variant;
    names += fmt::format("{}{}", names.empty() ? "" : ", ", variant.name);
  }
  fail("GRADWEAVE_ISA is '{}', but this processor can run only: {}", wanted, names);
}

const Variant& chosen_variant() {
  static const Variant chosen = choose_variant();
  return chosen;
}

}  // namespace

std::string_view instruction_set() { return chosen_variant().name; }

const kernels::Table& kernel_table() {
  static const kernels::Table table = [] {
    kernels::Table filled{};
    chosen_variant().fill_table(filled);
    return filled;
  }();
  return table;
}

}  // namespace gradweave
