#include "compute/row_updates.h"

#include <algorithm>
#include <cstring>
#include <limits>
#include <tuple>

#include "compute/isa.h"
#include "compute/strided_view.h"
#include "support/numbers.h"

namespace gradweave {
namespace {

struct Entry {
  int64_t segment;
  int64_t place;
  const std::byte* row;
};

}  // namespace

Kernel sum_occurring_segments(const Infos& segment_lists, const TensorInfo& table, int64_t count) {
  const AroundAxis rows(table.shape, 0);
  return {[=, row_bytes = rows.inner * element_size(table.dtype),
           add = kernel_table().find_map("AddV2", table.dtype)](const Buffers& data) {
            auto* entries = data.scratch<Entry>();
            int64_t used = 0;
            for (size_t term = 0; term < segment_lists.size(); ++term) {
              const Indices segments(segment_lists[term].dtype, data.inputs[2 * term + 1]);
              const int64_t length = segment_lists[term].shape.size();
              segments.check(length, rows.length, "segment", std::numeric_limits<int64_t>::min());
              for (int64_t place = 0; place < length; ++place) {
                if (segments[place] < 0) continue;
                entries[used] = {segments[place], used, data.in<std::byte>(2 * term) + place * row_bytes};
                ++used;
              }
            }
            std::sort(entries, entries + used, [](const Entry& a, const Entry& b) {
              return std::tie(a.segment, a.place) < std::tie(b.segment, b.place);
            });

            auto* found = data.out<int64_t>(0);
            std::fill_n(found, count, -1);
            for (int64_t last = -1; const Entry& entry : std::span(entries, used)) {
              if (last < 0 || found[last] != entry.segment) {
                found[++last] = entry.segment;
                std::memcpy(data.out<std::byte>(1) + last * row_bytes, entry.row, row_bytes);
              } else {
                std::byte* sum = data.out<std::byte>(1) + last * row_bytes;
                const void* operands[] = {sum, entry.row};
                add(operands, sum, rows.inner, 0);
              }
            }
          },
          count * sizeof(Entry)};
}

Kernel row_step_kernel(const OptimizerStep& rule, DType dtype, int64_t count, int64_t width) {
  return {[rule, count, width, row_bytes = width * element_size(dtype)](const Buffers& data) {
    const auto* rows = data.in<int64_t>(data.inputs.size() - 1);
    parallel_ranges(count, ceil_div(elements_per_task / 4, width), [&](int64_t begin, int64_t end, int) {
      for (int64_t place = begin; place < end && rows[place] >= 0; ++place) {
        rule.apply(data, rows[place] * width, data.in<std::byte>(rule.gradient_input()) + place * row_bytes,
                   width);
      }
    });
  }};
}

}  // namespace gradweave
