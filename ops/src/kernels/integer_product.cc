// Products of bytes, in exact sums. Without VNNI the terms are widened to 16 bits, since the instruction that
// multiplies bytes there would saturate.
#include "narrow_product.h"
#include "rescaling.h"

#ifdef __SSE2__
#include <emmintrin.h>
#endif

namespace gradweave::kernels::GRADWEAVE_VARIANT {
namespace {

template <int terms_in_word>
struct Integers {
  using Element = uint8_t;
  using Term = std::conditional_t<terms_in_word == 4, uint8_t, uint16_t>;
  static constexpr int group = terms_in_word;
  static constexpr int bits = 32 / group;

  GRADWEAVE_INLINE static Mask words(const Vector* terms) {
    Mask joined{};
    GRADWEAVE_UNROLL for (int index = 0; index < group; ++index) joined |=
        (__builtin_convertvector(terms[index], Mask) & ((1 << bits) - 1)) << (bits * index);
    return joined;
  }

#if (defined(__AVX512F__) && GRADWEAVE_LANES == 16) || (defined(__AVX2__) && GRADWEAVE_LANES == 8)
  // In assembly, so that nothing else in this file needs VNNI, and the sums stay in their registers.
  GRADWEAVE_INLINE static Mask plus_products(Mask sums, Mask a, Mask b) {
    if constexpr (group == 4) {
      asm("vpdpbusd %2, %1, %0" : "+v"(sums) : "v"(a), "v"(b));
    } else {
      Mask pairs;
      asm("vpmaddwd %3, %2, %1; vpaddd %1, %0, %0" : "+v"(sums), "=&v"(pairs) : "v"(a), "v"(b));
    }
    return sums;
  }
#elif defined(__SSE2__) && GRADWEAVE_LANES == 4
  GRADWEAVE_INLINE static Mask plus_products(Mask sums, Mask a, Mask b) {
    return sums +
           reinterpret_cast<Mask>(_mm_madd_epi16(reinterpret_cast<__m128i>(a), reinterpret_cast<__m128i>(b)));
  }
#else
#if GRADWEAVE_LANES == 16
  __attribute__((noinline))
#endif
  static Mask
  plus_products(Mask sums, Mask a, Mask b) {
    GRADWEAVE_UNROLL for (int shift = 0; shift < 32; shift += bits) sums +=
        (a >> shift & 0xFF) * (b << (32 - bits - shift) >> (32 - bits));
    return sums;
  }
#endif

#if defined(__AVX512F__) && GRADWEAVE_LANES == 16
  GRADWEAVE_INLINE void copy_run(const uint8_t* from, int64_t length, uint8_t* to) const {
    constexpr int step = 16 * group;
    const auto copy = [&](__m512i bytes) GRADWEAVE_INLINE {
      bytes ^= _mm512_set1_epi8(static_cast<char>(shift));
      store(to, group == 4 ? bytes : _mm512_cvtepu8_epi16(_mm512_castsi512_si256(bytes)));
    };
    for (; length >= 64; length -= step, from += step, to += 64) copy(load<__m512i>(from));
    for (; length > 0; length -= step, from += step, to += 64)
      copy(_mm512_maskz_loadu_epi8((1ULL << length) - 1, from));
  }
#else
  GRADWEAVE_INLINE void copy_run(const uint8_t* from, int64_t length, uint8_t* to) const {
#if defined(__AVX2__) && GRADWEAVE_LANES == 8
    // GCC widens generic vectors in halves.
    const __m256i flip = _mm256_set1_epi16(static_cast<int16_t>(shift));
    for (; length >= 16; length -= 16, from += 16, to += 32)
      store(to, _mm256_cvtepu8_epi16(load<__m128i>(from)) ^ flip);
#endif
    using Bytes = uint8_t __attribute__((vector_size(8)));
    typedef Term Terms __attribute__((vector_size(8 * sizeof(Term))));  // NOLINT(modernize-use-using)
    const auto copy = [&](int64_t first) GRADWEAVE_INLINE {
      store(to + first * sizeof(Term),
            __builtin_convertvector(load<Bytes>(from + first), Terms) ^ static_cast<Term>(shift));
    };
    for (int64_t first = 0; first + 8 < length; first += 8) copy(first);
    if (length >= 8) return copy(length - 8);
    for (int64_t index = 0; index < length; ++index)
      store(to + index * sizeof(Term), static_cast<Term>(from[index] ^ shift));
  }
#endif

  bool reads_in_place() const { return group == 4 && shift == 0; }

  int32_t shift;
};

/// For the part of a result that begins at `first_row` and `first_column`.
struct IntegerEpilogue {
  GRADWEAVE_INLINE int64_t place_of(const Patch& patch) const {
    return (first_row + patch.row) * rescaling.stride + first_column + patch.column;
  }

  GRADWEAVE_INLINE void expect(const Patch& patch, LineList& lines) const {
    const auto fetch = [&](const void* matrix, DType type) GRADWEAVE_INLINE {
      const int64_t size = type == DType::float32 ? 4 : 1;
      const char* row = static_cast<const char*>(matrix) + size * place_of(patch);
      for (int64_t left = patch.rows; left > 0; --left, row += size * rescaling.stride)
        lines.add(row, size * patch.columns);
    };
    // Rows that lie side by side the processor fetches by itself.
    if (rescaling.stride == patch.columns) return;
    fetch(rescaling.result, rescaling.type);
    if (rescaling.addend && rescaling.addend != rescaling.result)
      fetch(rescaling.addend, rescaling.addend_type);
  }

  void finish(const Patch& given, const int32_t* sums) const {
    const Patch patch = given;
    const int64_t first = place_of(patch), stride = rescaling.stride,
                  columns_before = first_column + patch.column;
    with_rescaler(rescaling, [&](auto rescaler) GRADWEAVE_INLINE {
      for_each_vector(patch.columns, [&](int64_t column, auto part) GRADWEAVE_INLINE {
        rescaler.move_to(columns_before + column, part);
        for (int64_t row = 0; row < patch.rows; ++row)
          rescaler.put(first + row * stride + column,
                       as_reals(load<Mask>(sums + row * narrow_block_columns + column)), part);
      });
    });
  }

  const Rescaling& rescaling;
  int64_t first_row;
  int64_t first_column;
};

template <class Narrow, class Unit>
void multiply(const IntegerProduct& p) {
  const Narrow narrow{shift_for(p.a.is_signed)};
  const int64_t words = (p.depth + Narrow::group - 1) / Narrow::group;
  // Processors with wider vectors have larger caches.
  constexpr int64_t block_words = 4096 * lanes, unit = registers / 8 * lanes;
  const int64_t width =
      smaller<int64_t>(larger(block_words / words / unit * unit, unit), narrow_block_columns);
  for (int64_t column = 0; column < p.columns; column += width) {
    const int64_t columns = smaller(width, p.columns - column);
    alignas(64) int32_t start[narrow_block_columns];
    for (int64_t first = 0; first < columns; first += lanes)
      store(start + first, load<Mask>(p.column_sums + column + first) * -(p.a.zero + narrow.shift));
    const float* b = p.b.data + column / panel * p.b.panel_stride;
    const int64_t next_panels = (smaller(width, p.columns - column - columns) + panel - 1) / panel;
    // Few rows take b faster than it could be fetched ahead.
    const Prefetch next{b + width / panel * p.b.panel_stride, p.rows > Unit::strip_rows ? next_panels : 0,
                        words * panel, p.b.panel_stride};
    const NarrowBlock<uint8_t> block{p.a.data, p.a_rows, p.a_depth,     0,
                                     p.rows,   0,        p.depth,       {b, panel, p.b.panel_stride},
                                     columns,  start,    p.looks_ahead, next};
    IntegerEpilogue epilogue{p.rescaling, p.first_row, p.first_column + column};
    NarrowProduct(narrow, Unit(), block, epilogue).run();
  }
}

template <int group, class Unit = OnVectors>
constexpr Format<IntegerProduct> format{group, pack_narrow<Integers<group>>, multiply<Integers<group>, Unit>};

}  // namespace

void add_integer_products(Table& table) {
  table.integers.int16 = format<2>;
#ifdef __AVX512F__
  if (!__builtin_cpu_supports("avx512vnni")) return;
#endif
#if GRADWEAVE_LANES == 16
  table.integers.int8 = format<4>;
  table.amx.int8 = format<4, OnAmx>;
#endif
}

}  // namespace gradweave::kernels::GRADWEAVE_VARIANT
