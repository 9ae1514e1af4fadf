// Offers GRADWEAVE_ISA=emulated-16: AVX-512's blocking in the compiler's generic vectors, which run anywhere.
#include "compute/isa.h"

namespace gradweave {

namespace kernels::emulated {
void fill_table(Table& table);
}

[[maybe_unused]] static const KernelVariant offered =
    usable_variants().emplace_back(KernelVariant{"emulated-16", kernels::emulated::fill_table});

}  // namespace gradweave
