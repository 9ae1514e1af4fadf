// The product in every format that is narrower than float32.
//
// A band of a's rows is gathered into words, unless it consists of words already, and then meets a block of b
// that stays in the second-level cache. Each tile of sums is handed to the format's own epilogue. Meanwhile
// the tiles fetch what the next band needs, and their share of the next block.
//
// A format has an `Element` for a, a `group`, `plus_products` for one word of a and a vector of b's, and
// `copy_run`, which turns neighbouring elements into terms and may write a vector past them. `reads_in_place`
// says whether that would change nothing. A format of reals also takes a transposed a, by its `words`.
#pragma once

#include "amx_tile.h"
#include "narrow_pack.h"

namespace gradweave::kernels::GRADWEAVE_VARIANT {

inline constexpr int deepest_band = 384;

/// The shapes of the bands for the vector unit. One that is gathered by rows is one strip, as [row][word],
/// and a transposed one is [word][row].
struct OnVectors {
  static constexpr int strip_rows = tallest_tile;
  static constexpr int deepest_strip = 1152;
  static constexpr int band_rows = 4 * strip_rows;
};

/// AMX reads only [row][word], so a transposed band is turned once more.
struct OnAmx {
  static constexpr int strip_rows = 2 * amx_side;
  static constexpr int deepest_strip = deepest_band;
  static constexpr int band_rows = strip_rows;
};

/// One block of b.
template <class Element>
struct NarrowBlock {
  const Element* a;
  Spacing a_rows;
  Spacing a_depth;
  /// The part of a that meets the block.
  int64_t first_row;
  int64_t rows;
  int64_t first_term;
  int64_t depth;
  Panels b;
  int64_t columns;
  /// What each column's sums start from, padded to whole vectors.
  const int32_t* start;
  bool looks_ahead;
  Prefetch next;
};

/// Where some sums lie in a block.
struct Patch {
  int64_t row;
  int64_t column;
  int64_t rows;
  int64_t columns;
};

/// A `Finisher` has `expect(patch, lines)` and `finish(patch, sums)`.
template <class Narrow, class Unit, class Finisher>
class NarrowProduct {
  using Element = typename Narrow::Element;
  static constexpr int group = Narrow::group;
  static constexpr bool has_reals = sizeof(Element) == 4;
  static constexpr bool is_on_amx = std::is_same_v<Unit, OnAmx>;
  static constexpr int strip_rows = Unit::strip_rows, deepest_strip = Unit::deepest_strip,
                       band_rows = Unit::band_rows, strip_stride = deepest_strip + 16;

 public:
  NarrowProduct(const Narrow& narrow, Unit, const NarrowBlock<Element>& block, Finisher& finisher)
      : narrow_(narrow),
        block_(block),
        finisher_(finisher),
        is_transposed_(has_reals && run_of(block.a_rows) > run_of(block.a_depth)),
        is_in_place_(!is_on_amx && narrow.reads_in_place() && run_of(block.a_depth) % group == 0 &&
                     block.depth % group == 0) {}

  void run() {
    if constexpr (is_on_amx) {
      AmxRegisters amx;
      for_each_band([&](const Band& band, bool finishes) { multiply_on_amx(amx, band, finishes); });
    } else {
      for_each_band([&](const Band& band, bool finishes) {
        if (band.row == 0 || band.terms < block_.depth) list_words(band);
        multiply_on_vectors(band, finishes);
      });
    }
  }

 private:
  struct Band {
    int64_t row;
    int64_t rows;
    int64_t term;
    int64_t terms;
  };

  template <class Multiply>
  void for_each_band(Multiply multiply) {
    const int64_t tallest = is_transposed_ ? band_rows : strip_rows;
    const int64_t deepest = (is_transposed_ ? deepest_band : deepest_strip) * group;
    const int64_t bands = (block_.rows + tallest - 1) / tallest;
    const int64_t layers = larger<int64_t>((block_.depth + deepest - 1) / deepest, 1);
    const auto band_at = [&](int64_t row, int64_t term) {
      return Band{row, smaller(tallest, block_.rows - row), term, smaller(deepest, block_.depth - term)};
    };
    Band band = band_at(0, 0);
    for (int64_t index = 0; band.rows > 0; ++index) {
      const bool is_last_layer = band.term + band.terms == block_.depth;
      const Band next =
          is_last_layer ? band_at(band.row + tallest, 0) : band_at(band.row, band.term + deepest);
      is_transposed_ ? gather_columns(band) : gather_rows(band);
      lines_.clear();
      if (block_.looks_ahead && next.rows > 0) list_lines(next);
      if (is_last_layer && next.rows > 0) finisher_.expect({next.row, 0, next.rows, block_.columns}, lines_);
      if (block_.next.runs > 0) lines_.add_share(block_.next, index, bands * layers);
      multiply(band, is_last_layer);
      band = next;
    }
  }

  static int64_t run_of(const Spacing& axis) {
    return axis.offsets ? axis.run : axis.stride == 1 ? int64_t{1} << 40 : 1;
  }
  GRADWEAVE_INLINE static int64_t offset(const Spacing& axis, int64_t index) {
    return axis.offsets ? axis.offsets[index] : index * axis.stride;
  }

  /// Calls `visit(offset, index from the first, length)` for the runs among `count` entries.
  template <class Visit>
  GRADWEAVE_INLINE static void for_each_run(const Spacing& axis, int64_t first, int64_t count, Visit visit) {
    const int64_t run = run_of(axis);
    for (int64_t done = 0, length = run - (first < run ? first : first % run); done < count;
         done += length, length = run) {
      length = smaller(length, count - done);
      visit(offset(axis, first + done), done, length);
    }
  }

  void list_words(const Band& band) {
    const Spacing terms =
        is_in_place_ ? block_.a_depth : Spacing{(is_transposed_ ? band_rows : 1) * (4 / group)};
    const int64_t first = is_in_place_ ? block_.first_term + band.term : 0;
    for (int64_t term = 0; term < band.terms; term += group)
      offsets_[term / group] = offset(terms, first + term);
    for (int64_t row = 0; !is_in_place_ && row < (is_transposed_ ? band_rows : strip_rows); ++row)
      rows_[row] = reinterpret_cast<const uint8_t*>(words_ + row * (is_transposed_ ? 1 : strip_stride));
  }

  void gather_rows(const Band& band) {
    const Narrow narrow = narrow_;
    const Element* const a = block_.a;
    const Spacing spacing = block_.a_rows;
    const int64_t first = block_.first_row + band.row, count = band.rows;
    const auto row_at = [&](int64_t row)
                            GRADWEAVE_INLINE { return a + offset(spacing, first + smaller(row, count - 1)); };
    if (is_in_place_) {
      GRADWEAVE_UNROLL for (int row = 0; row < strip_rows; ++row) {
        rows_[row] = reinterpret_cast<const uint8_t*>(row_at(row));
      }
      return;
    }
    const auto place_of = [&](int64_t row, int64_t term) GRADWEAVE_INLINE {
      return reinterpret_cast<uint8_t*>(words_ + row * strip_stride) + term * (4 / group);
    };
    const auto copy = [&](int64_t place, int64_t term, int64_t length) GRADWEAVE_INLINE {
      for (int64_t row = 0; row < count; ++row)
        narrow.copy_run(row_at(row) + place, length, place_of(row, term));
    };
    for_each_run(block_.a_depth, block_.first_term + band.term, band.terms, copy);
    for (int64_t row = 0; band.terms % group != 0 && row < count; ++row)
      store(place_of(row, band.terms), int32_t{0});
  }

  void gather_columns(const Band& band) {
    if constexpr (has_reals) {
      const Spacing depth = block_.a_depth;
      const int64_t first = block_.first_term + band.term, terms = band.terms;
      const auto copy = [&, a = block_.a](int64_t place, int64_t row, int64_t length) GRADWEAVE_INLINE {
        for (int64_t term = 0; term < terms; term += 2) {
          const float* even = a + place + offset(depth, first + term);
          const float* odd = term + 1 < terms ? a + place + offset(depth, first + term + 1) : nullptr;
          auto* to = reinterpret_cast<float*>(words_ + turned_words + term / 2 * band_rows + row);
          for_each_vector(length, [&](int64_t lane, auto part) GRADWEAVE_INLINE {
            const Vector pair[] = {part.get(even + lane), odd ? part.get(odd + lane) : Vector{}};
            part.put(to + lane, reinterpret_cast<Vector>(Narrow::words(pair)));
          });
        }
      };
      for_each_run(block_.a_rows, block_.first_row + band.row, band.rows, copy);
    }
  }

  void list_lines(const Band& band) {
    const Spacing along = is_transposed_ ? block_.a_rows : block_.a_depth,
                  across = is_transposed_ ? block_.a_depth : block_.a_rows;
    const int64_t term = block_.first_term + band.term, row = block_.first_row + band.row;
    const int64_t first = is_transposed_ ? term : row, count = is_transposed_ ? band.terms : band.rows;
    const auto add = [&](int64_t place, int64_t, int64_t length) GRADWEAVE_INLINE {
      for (int64_t index = first; index < first + count; ++index)
        lines_.add(block_.a + place + offset(across, index), length * sizeof(Element));
    };
    for_each_run(along, is_transposed_ ? row : term, is_transposed_ ? band.rows : band.terms, add);
  }

  void multiply_on_vectors(const Band& band, bool finishes) {
    const int64_t words = (band.terms + group - 1) / group, columns = block_.columns;
    const auto halves =
        static_cast<uint32_t>(2 * ((band.rows + 5) / 6) * ((columns + widest_tile - 1) / widest_tile));
    const int64_t pairs = (static_cast<uint32_t>(lines_.size()) + halves - 1) / halves;
    for (int64_t strip = 0; strip < band.rows; strip += strip_rows) {
      const int64_t end = smaller(strip + strip_rows, band.rows);
      for (int64_t column = 0; column < columns; column += widest_tile) {
        const int64_t width = smaller<int64_t>(widest_tile, columns - column),
                      vectors = (width + lanes - 1) / lanes;
        const float* b = block_.b.data + column / panel * block_.b.panel_stride + band.term / group * panel;
        for (int64_t row = strip, rows = 0; row < end; row += rows) {
          const int64_t left = end - row;
          rows = left <= 6 || fits_whole_strip(vectors) ? left : left <= 8 ? 4 : 6;
          int32_t* const sums = sums_ + row * narrow_block_columns + column;
          const bool resumes = band.term > 0;
          narrow_tile_for<Narrow>(
              rows, vectors)({rows_ + row, offsets_, words, b, block_.b.panel_stride,
                              resumes ? sums : block_.start + column, resumes ? narrow_block_columns : 0,
                              sums, lines_.take(smaller(words, rows > 6 ? 2 * pairs : pairs))});
          if (finishes) finisher_.finish({band.row + row, column, rows, width}, sums);
        }
      }
    }
  }

  /// Leaves the band as [row][word], with zeros up to a whole register.
  void square_off(const Band& band, int64_t words) {
    for (int64_t word = 0; is_transposed_ && word < words; word += lanes) {
      for (int64_t row = 0; row < band.rows; row += lanes) {
        Vector square[lanes];
        GRADWEAVE_UNROLL for (int index = 0; index < lanes; ++index) {
          square[index] = load(words_ + turned_words + (word + index) * band_rows + row);
        }
        transpose(square);
        GRADWEAVE_UNROLL for (int index = 0; index < lanes; ++index) {
          store(words_ + (row + index) * strip_stride + word, square[index]);
        }
      }
    }
    for (int64_t row = 0; words % amx_side != 0 && row < band.rows; ++row)
      store(words_ + row * strip_stride + words, Mask{});
  }

  void multiply_on_amx(AmxRegisters& amx, const Band& band, bool finishes) {
    const int64_t words = (band.terms + group - 1) / group, columns = block_.columns;
    const int64_t steps = words / amx_side, rest = words % amx_side * panel;
    square_off(band, words);
    const auto halves = static_cast<uint32_t>(2 * ((columns + panel - 1) / panel));
    const int64_t pairs = (static_cast<uint32_t>(lines_.size()) + halves - 1) / halves;
    for (int64_t column = 0; column < columns; column += panel) {
      const int64_t width = smaller<int64_t>(panel, columns - column);
      const float* b = block_.b.data + column / panel * block_.b.panel_stride + band.term / group * panel;
      float* const rest_of_b = rest > 0 ? rests_of_b_ + column * amx_side : nullptr;
      for (int64_t place = 0; rest_of_b && band.row == 0 && place < amx_side * panel; place += lanes)
        store(rest_of_b + place, place < rest ? load(b + steps * amx_side * panel + place) : Vector{});
      const bool resumes = band.term > 0;
      amx_tile_for<Narrow>(band.rows, width)(
          amx, {words_, strip_stride, steps, b, rest_of_b, resumes ? sums_ + column : block_.start + column,
                resumes ? narrow_block_columns : 0, sums_ + column, lines_.take(pairs)});
    }
    if (finishes) finisher_.finish({band.row, 0, band.rows, columns}, sums_);
  }

  /// Where a transposed band is gathered.
  static constexpr int turned_words = is_on_amx ? strip_rows * strip_stride : 0;

  const Narrow& narrow_;
  const NarrowBlock<Element>& block_;
  Finisher& finisher_;
  const bool is_transposed_;
  const bool is_in_place_;
  /// Where the tiles find the band.
  const uint8_t* rows_[band_rows];
  int64_t offsets_[deepest_strip];
  alignas(64) int32_t words_[has_reals ? turned_words + deepest_band * band_rows : strip_rows * strip_stride];
  alignas(64) int32_t sums_[(has_reals ? band_rows : strip_rows) * narrow_block_columns];
  alignas(64) float rests_of_b_[is_on_amx ? amx_side * narrow_block_columns : 1];
  LineList lines_;
};

}  // namespace gradweave::kernels::GRADWEAVE_VARIANT
