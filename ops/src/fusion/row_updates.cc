// A look-up's gradient is an UnsortedSegmentSum as large as the whole table. Where only SGD or Adagrad reads
// it, the sum is never laid out, and the step visits just the rows that were looked up.
#include <cstring>

#include "core/program.h"
#include "isa.h"
#include "numbers.h"
#include "strided_view.h"
#include "update_rule.h"

namespace gradweave {
namespace {

using plan::Step;
using plan::Value;

/// The segment sums that `gradient` adds up, if it is nothing else and nothing else reads them.
std::vector<Step*> sparse_terms(const Value& gradient) {
  std::vector<Step*> terms;
  for (std::vector<Value> pending{gradient}; !pending.empty();) {
    const Value term = pending.back();
    pending.pop_back();
    if (!term.has_one_use() || term.shape != gradient.shape) return {};
    if (Step* sum = term.from("UnsortedSegmentSum")) {
      terms.push_back(sum);
    } else if (term.from("AddV2") || term.from("AddN")) {
      pending.insert(pending.end(), term.step->inputs.begin(), term.step->inputs.end());
    } else {
      return {};
    }
  }
  return terms;
}

struct Entry {
  int64_t segment;
  int64_t place;
  const std::byte* row;
};

/// Takes the rows and segments of each term. Gives the segments that occur, followed by -1, and their sums.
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

}  // namespace

void update_rows_only(plan::Rewriter& rewriter) {
  const Step& step = *rewriter.step;
  if (rewriter.phase != plan::Phase::fuse) return;
  const Infos infos = step.input_infos();
  const UpdateRule rule({step.type, *step.attrs, infos, step.outputs});
  const std::vector<Step*> terms = sparse_terms(step.inputs[rule.gradient_input()]);
  const TensorInfo& table = infos[0];
  if (terms.empty() || table.shape.size() == 0) return;

  std::vector<Value> sources;
  Infos segment_lists;
  int64_t count = 0;
  for (const Step* term : terms) {
    sources.insert(sources.end(), {term->inputs[0], term->inputs[1]});
    count += segment_lists.emplace_back(term->input_infos()[1]).shape.size();
  }
  const int64_t width = table.shape.size() / table.shape[0];
  Step& sums = rewriter.add("SumRows", sources, {{DType::int64, {count}}, {table.dtype, {count, width}}},
                            sum_occurring_segments(segment_lists, table, count));

  std::vector<Value> inputs = step.inputs;
  inputs[rule.gradient_input()] = sums.output(1);
  inputs.push_back(sums.output(0));
  rewriter.reimplement(
      step.type + "ToRows", std::move(inputs),
      {[rule, count, width, row_bytes = width * element_size(table.dtype)](const Buffers& data) {
        const auto* rows = data.in<int64_t>(data.inputs.size() - 1);
        parallel_ranges(count, ceil_div(elements_per_task / 4, width), [&](int64_t begin, int64_t end, int) {
          for (int64_t place = begin; place < end && rows[place] >= 0; ++place) {
            rule.apply(data, rows[place] * width,
                       data.in<std::byte>(rule.gradient_input()) + place * row_bytes, width);
          }
        });
      }});
  // Steps that can fail are not dropped by themselves. The new step makes their checks.
  for (Step* term : terms) {
    const std::vector<int> nodes = plan::Program::remove(*term);
    sums.nodes.insert(sums.nodes.end(), nodes.begin(), nodes.end());
  }
}

}  // namespace gradweave
