// The separator and the header are told from the first records, a column's decimal mark from its own cells.
// No row is passed over silently.
#include "formats/csv/layout.h"

#include <map>
#include <set>
#include <utility>

#include "core/fail.h"
#include "formats/csv/numbers.h"
#include "text/text.h"

namespace gradweave {
namespace {

constexpr size_t sample_size = 100;

struct Record {
  CsvPosition position;
  CsvPosition next;
  std::string_view raw;
  std::vector<std::string> cells;
  size_t filled = 0;
  size_t numbers = 0;
  bool has_stray_quote = false;
};

/// The first records, and the shape that most of them have.
struct Sample {
  CsvDialect dialect;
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

Sample take_sample(std::string_view text, CsvDialect dialect, CsvPosition start) {
  Sample sample{dialect};
  for (CsvRecords reader(text, dialect, start); sample.records.size() < sample_size && reader.advance();) {
    Record& record =
        sample.records.emplace_back(Record{reader.position(), reader.next_position(), reader.raw()});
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

/// Whether the commas may all stand inside numbers, one on each line but for a header.
bool may_be_one_column(const Sample& sample) {
  const auto is_one_number = [](const Record& record) { return is_number(record.raw); };
  const size_t header = sample.records[0].cells.size() == 1 ? 1 : 0;
  return sample.width > 1 && std::ranges::all_of(std::span(sample.records).subspan(header), is_one_number);
}

/// The separator that cuts the most records alike. Commas also stand in numbers, so they lose a tie.
Sample sample_with_best_separator(std::string_view text, CsvPosition start, const CsvOptions& options,
                                  const std::string& file) {
  const auto sample_with = [&](char separator) {
    return take_sample(text, {separator, options.escape}, start);
  };
  std::optional<Sample> best;
  for (const char separator : {'\t', ';', '|', ','}) {
    Sample sample = sample_with(separator);
    if (sample.width > 1 && (!best || sample.agreeing > best->agreeing)) best = std::move(sample);
  }
  if (best && best->dialect.separator == ',' && may_be_one_column(*best)) {
    if (options.decimal == ',') return sample_with(';');
    warn(
        fmt::format("{}: {} is read as {} cells, but each line may be one number; set the option 'separator' "
                    "to ',', or 'decimal' to ','",
                    file, excerpt(best->records.back().raw), best->records.back().cells.size()));
  }
  if (best) return *std::move(best);
  // Spaces count only between numbers, as numpy.savetxt writes them.
  Sample spaced = sample_with(' ');
  const bool all_numbers = spaced.used > 1 && spaced.records.back().numbers == spaced.used;
  return all_numbers ? std::move(spaced) : sample_with(options.decimal == ',' ? ';' : ',');
}

/// Whether the record is as wide as the table, and no title or "key, value" that a spreadsheet padded.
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
  const bool has_numbers =
      std::ranges::any_of(records, [](const Record& record) { return record.numbers > 0; });
  std::optional<size_t> names;
  for (size_t index = 0; index < records.size(); ++index) {
    const Record& record = records[index];
    if (options.header == false && record.cells.size() == sample.width) return {index, false};
    const bool only_numbers = record.numbers == record.filled;
    if (!spans_table(record, sample) && !only_numbers) continue;
    if (options.header == false) return {index, false};
    if (record.numbers == 0) {
      // pandas leaves the name of its index blank.
      const bool names_all = record.filled + record.cells[0].empty() >= sample.used;
      if (!names && (options.header || names_all || !has_numbers)) return {index, true};
      // Of a row of groups and a row of names, the names are the fuller.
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

/// Words above numbers are a header. Above other words they may be data, and are likely to if they recur.
void doubt_header(const Sample& sample, size_t top, const std::string& file, CsvLayout& layout) {
  const std::vector<std::string>& names = sample.records[top].cells;
  const auto rows = std::span(sample.records).subspan(top + 1);
  if (std::ranges::any_of(rows, [](const Record& record) { return record.numbers > 0; })) return;
  for (const Record& row : rows) {
    for (size_t column = 0; column < std::min(names.size(), row.cells.size()); ++column) {
      if (names[column].empty() || names[column] != row.cells[column]) continue;
      return warn(fmt::format(
          "{}: the first row is taken for a header, but {} also stands on line {}; set the option 'header'",
          file, excerpt(names[column]), row.position.line));
    }
  }
  layout.guesses_header = true;
}

[[noreturn]] void reject_quote(const std::string& file, int64_t line) {
  fail(
      "{}, line {}: a quoted cell does not end with a quote. If the file writes a quote as \\\", set the "
      "option 'escape'",
      file, line);
}

void check_row(const CsvRecords& row, size_t width, const std::string& file) {
  const int64_t line = row.position().line;
  if (row.has_stray_quote()) reject_quote(file, line);
  if (row.cells().size() < width || used_width(row.cells()) > width) {
    fail(
        "{}, line {}: the row that begins with {} has {} cells, but the table has {} columns. Mend it, or if "
        "it is a footer, set the option 'skip_last_lines'",
        file, line, excerpt(row.cells()[0]), row.cells().size(), width);
  }
}

/// What the cells of one column show of its decimal mark.
struct DecimalVotes {
  int lead_of_point = 0;
  std::optional<char> first = {};
  bool has_fraction = false;
  bool has_text = false;

  void add(std::string_view cell) {
    constexpr int clear_lead = 100;
    if (std::abs(lead_of_point) >= clear_lead || cell.find_first_of(".,") == cell.npos) return;
    const std::optional<char> shown = decimal_shown_by(cell);
    if (!shown) {
      has_text = has_text || !(is_number(cell) || is_gap(cell));
      return;
    }
    if (!first) first = shown;
    lead_of_point += shown == '.' ? 1 : -1;
    has_fraction |= cell.find(*shown) != cell.npos;
  }
  std::optional<char> mark() const {
    return lead_of_point == 0 ? first : std::optional(lead_of_point > 0 ? '.' : ',');
  }
};

void note_decimals(const std::vector<DecimalVotes>& columns, std::optional<char> given, CsvLayout& layout) {
  std::set<std::optional<char>> marks;
  for (const DecimalVotes& votes : columns) {
    layout.decimals.push_back(given ? given : votes.mark());
    if (votes.has_fraction && !votes.has_text) marks.insert(votes.mark());
  }
  if (marks.size() == 1) layout.usual_decimal = *marks.begin();
}

/// As spreadsheets label one. Few cells begin like that, and only those are copied.
bool names_a_total(std::string_view cell) {
  if (cell.empty() || std::string_view("TtSsGg").find(cell[0]) == cell.npos || cell.size() > 12) return false;
  if (cell.ends_with(':')) cell.remove_suffix(1);
  const std::string word = lower_case(cell);
  return word == "total" || word == "totals" || word == "sum" || word == "grand total";
}

/// Counts and checks the rows, and finds their end and their decimal marks. Returns the widest row's width.
size_t scan_rows(std::string_view text, const CsvOptions& options, const std::string& file,
                 CsvLayout& layout) {
  const size_t width = layout.width;
  std::vector<DecimalVotes> votes(width);
  size_t widest = 0;
  // Empty rows count only once a row follows them, or if a lone cell was written out as "".
  int64_t pending = 0, empty_rows = 0, first_empty_line = 0, totals = 0, line_of_total = 0;
  for (CsvRecords row(text, layout.dialect, layout.first_row); row.advance(true);) {
    if (row.is_empty()) {
      if (is_blank_line(row, layout)) continue;
      if (empty_rows + pending++ == 0) first_empty_line = row.position().line;
      if (width > 1 || trim(row.raw()).empty()) continue;
    } else {
      check_row(row, width, file);
      widest = std::max(widest, used_width(row.cells()));
      for (size_t column = 0; column < width; ++column) votes[column].add(row.cells()[column]);
      ++layout.row_count;
      line_of_total = width > 1 && names_a_total(row.cells()[0]) ? row.position().line : 0;
      totals += line_of_total > 0;
    }
    empty_rows += std::exchange(pending, 0);
    layout.end = row.position().offset + row.raw().size();
  }
  if (layout.keeps_empty_rows) layout.row_count += empty_rows;
  if (empty_rows > 0 && !options.keep_empty_rows) {
    warn(
        fmt::format("{}: passing over {} empty rows in the table, the first on line {}; set the option "
                    "'keep_empty_rows' to say whether they are gaps",
                    file, empty_rows, first_empty_line));
  }
  if (totals == 1 && line_of_total > 0) {
    warn(
        fmt::format("{}, line {}: the last row seems to be a total, but is read as data; set the option "
                    "'skip_last_lines' to leave it out",
                    file, line_of_total));
  }
  note_decimals(votes, options.decimal, layout);
  return widest;
}

std::string_view without_last_lines(std::string_view text, int64_t count) {
  for (; count > 0 && !text.empty(); --count) {
    while (!text.empty() && is_space(text.back())) text.remove_suffix(1);
    text = text.substr(0, text.find_last_of("\r\n") + 1);
  }
  return text;
}

void check_options(const CsvOptions& options) {
  if (options.decimal && options.decimal != '.' && options.decimal != ',') {
    fail("the decimal mark must be '.' or ',', not {}", excerpt({&*options.decimal, 1}));
  }
  if (std::string_view("\"\n\r").find(options.separator.value_or(',')) != std::string_view::npos) {
    fail("a quote or a line end cannot be the separator");
  }
  if (const int64_t count = std::min(options.skip_lines, options.skip_last_lines); count < 0)
    fail("cannot skip {} lines", count);
  if (options.escape == '"') fail("a quote cannot be the escape: a doubled quote needs none");
}

}  // namespace

CsvLayout find_layout(std::string_view text, const CsvOptions& options, const std::string& file) {
  check_options(options);
  text = without_last_lines(text, options.skip_last_lines);
  CsvPosition start;
  while (start.line <= options.skip_lines && start.offset < text.size()) start = next_line(text, start);
  const Sample sample = options.separator ? take_sample(text, {*options.separator, options.escape}, start)
                                          : sample_with_best_separator(text, start, options, file);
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

  CsvLayout layout{.dialect = sample.dialect,
                   .keeps_empty_rows = options.keep_empty_rows.value_or(false),
                   .has_header = top.is_header};
  if (top.is_header && !options.header) doubt_header(sample, top.record, file, layout);
  layout.first_row = top.is_header ? first.next : top.record == 0 ? start : first.position;
  layout.width = top.is_header ? used_width(first.cells) : sample.width;
  const size_t widest = scan_rows(text, options, file, layout);
  if (top.is_header) {
    layout.names = first.cells;
    // numpy.savetxt writes its header as a comment.
    if (layout.names[0].starts_with("# ")) layout.names[0].erase(0, 2);
  } else {
    for (size_t column = 0; column < widest; ++column) layout.names.push_back(std::to_string(column));
  }
  if (options.names.empty()) return layout;
  if (options.names.size() != used_width(layout.names))
    fail("{} has {} columns, but the option 'names' has {}", file, used_width(layout.names),
         options.names.size());
  layout.names = options.names;
  return layout;
}

}  // namespace gradweave
