// Offers GRADWEAVE_ISA=emulated-16: AVX-512's blocking in the compiler's generic vectors, which run anywhere.
// emulated-amx does the narrow products as AMX would.
#include "compute/isa.h"

namespace gradweave {

namespace kernels::emulated {
void fill_table(Table& table);
}

[[maybe_unused]] static const bool is_offered = [] {
  usable_variants().push_back({"emulated-16", kernels::emulated::fill_table});
  usable_variants().push_back({"emulated-amx", kernels::emulated::fill_table, [] { return true; }});
  return true;
}();

}  // namespace gradweave
