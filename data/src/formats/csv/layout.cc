// The separator and the header are told from the first records, the decimal mark from all. A record is only
// ever passed over if it stands above the table, and never silently.
#include "formats/csv/layout.h"

#include <map>

#include "core/fail.h"
#include "formats/csv/numbers.h"
#include "text/text.h"

namespace gradweave {
namespace {

constexpr size_t sample_size = 100;

struct Record {
  CsvPosition position;
  std::vector<std::string> cells;
  size_t filled = 0;
  size_t numbers = 0;
  bool has_stray_quote = false;
};

/// The first records, and the shape that most of them have.
struct Sample {
  char separator = ',';
  std::vector<Record> records;
  size_t width = 0;
  size_t used = 0;
  size_t agreeing = 0;
};

template <class Measure>
std::pair<size_t, size_t> most_common(const std::vector<Record>& records, const Measure& measure) {
  std::map<size_t, size_t> counts;
  for (const Record& record : records) ++counts[measure(record)];
  std::pair<size_t, size_t> best;
  for (const auto& entry : counts) {
    if (entry.second >= best.second) best = entry;
  }
  return best;
}

Sample take_sample(std::string_view text, char separator, CsvPosition start) {
  Sample sample{separator};
  for (CsvRecords reader(text, separator, start); sample.records.size() < sample_size && reader.advance();) {
    Record& record = sample.records.emplace_back(Record{reader.position()});
    record.cells.assign(reader.cells().begin(), reader.cells().end());
    record.filled = record.cells.size() - std::ranges::count(record.cells, "");
    record.numbers = std::ranges::count_if(record.cells, is_number);
    record.has_stray_quote = reader.has_stray_quote();
  }
  std::tie(sample.width, sample.agreeing) =
      most_common(sample.records, [](const Record& record) { return record.cells.size(); });
  sample.used =
      most_common(sample.records, [](const Record& record) { return used_width(record.cells); }).first;
  return sample;
}

/// The separator that cuts the most records alike. Commas also stand in numbers, so they lose a tie.
Sample sample_with_best_separator(std::string_view text, CsvPosition start) {
  std::optional<Sample> best;
  for (const char separator : {'\t', ';', '|', ','}) {
    Sample sample = take_sample(text, separator, start);
    if (sample.width > 1 && (!best || sample.agreeing > best->agreeing)) best = std::move(sample);
  }
  if (best) return *std::move(best);
  // Spaces count only between numbers, as numpy.savetxt writes them.
  Sample spaced = take_sample(text, ' ', start);
  const bool all_numbers = spaced.used > 1 && spaced.records.back().numbers == spaced.used;
  return all_numbers ? std::move(spaced) : take_sample(text, ',', start);
}

/// Whether the record is as wide as the table, and is not a title or a "key, value" that a spreadsheet
/// padded.
bool spans_table(const Record& record, const Sample& sample) {
  const size_t used = used_width(record.cells);
  if (record.cells.size() != sample.width && used != sample.used) return false;
  return used > 2 || used >= sample.used || is_number(record.cells[0]);
}

/// Whether the numbers in the record are 0, 1, 2 and so on, which is how pandas names columns.
bool counts_columns(const Record& record) {
  size_t next = 0;
  for (const std::string& cell : record.cells) next += cell == std::to_string(next);
  return record.numbers >= 3 && next == record.numbers;
}

struct Top {
  size_t record = 0;
  bool is_header = false;
};

Top find_top(const Sample& sample, const CsvOptions& options, const std::string& file) {
  const std::vector<Record>& records = sample.records;
  std::optional<size_t> names;
  for (size_t index = 0; index < records.size(); ++index) {
    const Record& record = records[index];
    const bool only_numbers = record.numbers == record.filled;
    if (!spans_table(record, sample) && !only_numbers) continue;
    if (options.header == false) return {index, false};
    if (record.numbers == 0) {
      // Of a row of groups and a row of names, or of names and units, the names are the fuller.
      if (!names || record.filled > records[*names].filled) names = index;
      continue;
    }
    if (names) break;
    if (options.header || !counts_columns(record)) return {index, options.header.has_value()};
    if (record.numbers < used_width(record.cells)) return {index, true};
    fail("{}, line {}: '0, 1, 2, ...' may be column names or data; set the option 'header'", file,
         record.position.line);
  }
  return {names.value_or(0), options.header.value_or(true)};
}

[[noreturn]] void reject_quote(const std::string& file, int64_t line) {
  fail("{}, line {}: a quoted cell does not end with a quote", file, line);
}

void check_row(const CsvRecords& row, size_t width, const std::string& file) {
  const int64_t line = row.position().line;
  if (row.has_stray_quote()) reject_quote(file, line);
  if (row.cells().size() < width || used_width(row.cells()) > width) {
    fail("{}, line {}: the row that begins with {} has {} cells, but the table has {} columns", file, line,
         excerpt(row.cells()[0]), row.cells().size(), width);
  }
}

/// Counts and checks the rows, and lets their cells vote on the decimal mark. Returns the widest row's width.
size_t scan_rows(std::string_view text, size_t width, const std::string& file, CsvLayout& layout) {
  constexpr int clear_lead = 100;
  int lead_of_point = 0;
  size_t widest = 0;
  for (CsvRecords row(text, layout.separator, layout.first_row); row.advance(); ++layout.row_count) {
    check_row(row, width, file);
    widest = std::max(widest, used_width(row.cells()));
    if (std::abs(lead_of_point) >= clear_lead) continue;
    for (const std::string_view cell : row.cells()) {
      if (const std::optional<char> mark = decimal_shown_by(cell)) lead_of_point += mark == '.' ? 1 : -1;
    }
  }
  if (lead_of_point != 0) layout.decimal = lead_of_point > 0 ? '.' : ',';
  return widest;
}

void check_options(const CsvOptions& options) {
  if (options.decimal && options.decimal != '.' && options.decimal != ',') {
    fail("the decimal mark must be '.' or ',', not {}", excerpt({&*options.decimal, 1}));
  }
  if (std::string_view("\"\n\r").find(options.separator.value_or(',')) != std::string_view::npos) {
    fail("a quote or a line end cannot be the separator");
  }
  if (options.skip_lines < 0) fail("cannot skip {} lines", options.skip_lines);
}

}  // namespace

CsvLayout find_layout(std::string_view text, const CsvOptions& options, const std::string& file) {
  check_options(options);
  CsvPosition start;
  while (start.line <= options.skip_lines && start.offset < text.size()) start = next_line(text, start);
  const Sample sample = options.separator ? take_sample(text, *options.separator, start)
                                          : sample_with_best_separator(text, start);
  if (sample.records.empty()) fail("{} has no rows", file);

  const Top top = find_top(sample, options, file);
  // An open quote in a title or a header would swallow rows.
  for (const Record& record : std::span(sample.records).first(top.record + 1)) {
    if (record.has_stray_quote) reject_quote(file, record.position.line);
  }
  const Record& first = sample.records[top.record];
  if (top.is_header && top.record + 1 == sample.records.size()) fail("{} has a header, but no rows", file);
  if (top.record > 0) {
    warn(fmt::format("{}: the table begins on line {}; passing over what is above it, from {} on", file,
                     first.position.line, excerpt(sample.records[0].cells[0])));
  }

  CsvLayout layout{.separator = sample.separator, .has_header = top.is_header};
  layout.first_row = sample.records[top.record + top.is_header].position;
  const size_t widest = scan_rows(text, top.is_header ? used_width(first.cells) : sample.width, file, layout);
  if (options.decimal) layout.decimal = options.decimal;
  if (top.is_header) {
    layout.names = first.cells;
    // numpy.savetxt writes its header as a comment.
    if (layout.names[0].starts_with("# ")) layout.names[0].erase(0, 2);
  } else {
    for (size_t column = 0; column < widest; ++column) layout.names.push_back(std::to_string(column));
  }
  return layout;
}

}  // namespace gradweave
