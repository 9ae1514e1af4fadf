// These definitions go before the libraries' own. With every checksum 0, in the writers too, a changed file
// reaches the code behind the checks.
#include <zlib.h>

#include "wire/crc32c.h"

uint32_t gradweave::crc32c(std::string_view, uint32_t) { return 0; }

extern "C" uLong crc32(uLong, const Bytef*, uInt) { return 0; }
