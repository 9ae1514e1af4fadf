// A table keeps the file's text and cuts it anew for each request. Keeping the cells would take several times
// the memory of the file.
#include <gradweave/data/csv.h>

#include <atomic>
#include <cmath>
#include <limits>
#include <map>
#include <mutex>
#include <set>

#include "core/fail.h"
#include "formats/csv/layout.h"
#include "formats/csv/numbers.h"
#include "formats/csv/spellings.h"
#include "io/byte_stream.h"
#include "text/column_index.h"
#include "text/text.h"

namespace gradweave {
namespace {

template <class T>
std::optional<T> narrow(const CellNumber& number) {
  using Limits = std::numeric_limits<T>;
  if constexpr (std::is_floating_point_v<T>) {
    // A fill value may be NaN or infinite.
    if (std::isfinite(number.real) && std::abs(number.real) > Limits::max()) return {};
    return static_cast<T>(number.real);
  } else {
    const bool is_whole = number.real == std::floor(number.real) && std::abs(number.real) <= 0x1p53;
    if (!number.integer && !is_whole) return {};
    const long long value = number.integer ? *number.integer : static_cast<long long>(number.real);
    if (value < Limits::min() || value > Limits::max()) return {};
    return static_cast<T>(value);
  }
}

/// Moves one column out of a matrix.
template <class T>
Tensor take_column(Tensor matrix, size_t column) {
  const int64_t rows = matrix.shape()[0], width = matrix.shape()[1];
  Tensor values = Tensor::uninitialized(matrix.dtype(), {rows});
  const std::span<T> from = matrix.values<T>(), to = values.values<T>();
  for (int64_t row = 0; row < rows; ++row) to[row] = std::move(from[row * width + column]);
  return values;
}

}  // namespace

struct Table::State {
  std::string file;
  std::string text;
  CsvLayout layout;
  CsvOptions options;
  /// From names in lower case.
  ColumnIndex places;
  /// A name that the user knows shows that the header is one.
  mutable std::atomic<bool> is_header_settled = false;
  mutable std::mutex warnings_mutex;
  mutable std::set<std::pair<std::string_view, size_t>> warnings;

  /// True the first time for each kind of warning and column.
  bool is_first(std::string_view kind, size_t column) const {
    const std::lock_guard lock(warnings_mutex);
    return warnings.emplace(kind, column).second;
  }

  void warn_of_guessed_header() const {
    if (!layout.guesses_header || is_header_settled.exchange(true)) return;
    warn(fmt::format(
        "{} has only words, and its first row, {}, is taken for a header; set the option 'header'", file,
        excerpts(layout.names)));
  }

  std::string describe(size_t column) const {
    return fmt::format("column {}{}", column + 1,
                       layout.has_header ? " (" + excerpt(layout.names[column]) + ")" : "");
  }

  /// `index` chooses among the columns of this name, if it is asked for as many `times` as there are.
  size_t find(std::string_view name, size_t index = 0, size_t times = 1) const {
    const std::vector<size_t> found = places.matches(name);
    if (!found.empty()) is_header_settled = true;
    if (found.size() == times) return found[index];
    if (found.size() > 1)
      fail("{} has {} columns named {}; tell them apart with the option 'names'", file, found.size(),
           excerpt(name));
    if (found.size() == 1) return found[0];
    if (layout.has_header || !options.names.empty()) {
      fail("{} has no column {}; it has {}{}", file, excerpt(name), excerpts(layout.names),
           layout.guesses_header ? ". If those are data, set the option 'header'" : "");
    }
    fail(
        "{} has no column {}. Its first row holds numbers, so the columns are named '0' to '{}'; if that row "
        "is a header, set the option 'header'",
        file, excerpt(name), layout.names.size() - 1);
  }

  /// Calls `convert(cell, column, line)` for the given columns of each row, and adds the place to what it
  /// throws.
  template <class T, class Convert>
  Tensor convert_cells(const std::vector<size_t>& columns, const Convert& convert) const {
    Tensor result = Tensor::uninitialized(dtype_of<T>(), {layout.row_count, columns.size()});
    T* next = result.values<T>().data();
    for_each_row(text, layout, [&](const CsvRecords& row) {
      for (const size_t column : columns) {
        try {
          *next++ =
              convert(column < row.cells().size() ? row.cells()[column] : "", column, row.position().line);
        } catch (const Error& error) {
          fail("{}, line {}, {}: {}", file, row.position().line, describe(column), error.reason());
        }
      }
    });
    return result;
  }

  std::optional<CellNumber> parse(std::string_view cell, size_t column, int64_t line) const {
    if (const std::optional<char> decimal = layout.decimals[column]) return parse_number(cell, *decimal);
    const std::optional<CellNumber> with_point = parse_number(cell, '.');
    if (with_point && with_point->integer) return with_point;
    const std::optional<CellNumber> with_comma = parse_number(cell, ',');
    if (!with_point || !with_comma || with_point->real == with_comma->real)
      return with_point ? with_point : with_comma;
    // Semicolons are the mark of the locales in which 1.234 is a thousand and more.
    const char separator = layout.dialect.separator;
    const bool is_plain = separator != ';' && cell.find(',') == std::string_view::npos;
    if (is_plain && (separator == ',' || layout.usual_decimal != ',')) return with_point;
    if (!layout.usual_decimal)
      fail("{} may be {} or {}; set the option 'decimal'", excerpt(cell), with_point->real, with_comma->real);
    const CellNumber number = layout.usual_decimal == '.' ? *with_point : *with_comma;
    if (is_first("decimal", column)) {
      warn(fmt::format(
          "{}, line {}, {}: {} may be {} or {}. It is read as {}, with the decimal mark of the other "
          "columns; set the option 'decimal'",
          file, line, describe(column), excerpt(cell), with_point->real, with_comma->real, number.real));
    }
    return number;
  }

  CellNumber number_in(std::string_view cell, size_t column, int64_t line) const {
    if (const std::optional<CellNumber> number = parse(cell, column, line)) return *number;
    if (is_number(cell))
      fail("{} does not go with the column's decimal mark '{}'", excerpt(cell), *layout.decimals[column]);
    if (!options.fill) {
      fail("{}; mend it, or {}",
           cell.empty() ? "the cell is empty" : excerpt(cell) + " is not a finite number",
           is_gap(cell) ? "set the option 'fill'"
                        : "take classes() for a column of words, or the option 'fill' for a gap");
    }
    if (!is_gap(cell) && is_first("fill", column)) {
      warn(
          fmt::format("{}, line {}, {}: {} is neither a number nor a gap, but it and its like are filled "
                      "with {}; classes() numbers a column of words",
                      file, line, describe(column), excerpt(cell), *options.fill));
    }
    return {*options.fill};
  }

  template <class T>
  Tensor numbers(const std::vector<size_t>& columns) const {
    return convert_cells<T>(columns, [&](std::string_view cell, size_t column, int64_t line) {
      const CellNumber number = number_in(cell, column, line);
      const std::optional<T> value = narrow<T>(number);
      if (!value) fail("{} does not fit the type {}", number.real, dtype_of<T>());
      return *value;
    });
  }

  Tensor strings(const std::vector<size_t>& columns) const {
    return convert_cells<std::string>(columns, [](std::string_view cell, size_t, int64_t) { return cell; });
  }
};

Table read_csv(const std::filesystem::path& path, const CsvOptions& options) {
  ByteStream stream(path);
  stream.reject_if_foreign("a CSV file");
  auto state = std::make_shared<Table::State>();
  state->file = stream.name();
  state->text = to_utf8(stream.read_rest());
  state->layout = find_layout(state->text, options, state->file);
  state->options = options;
  const std::vector<std::string>& names = state->layout.names;
  for (size_t column = 0; column < std::min(names.size(), state->layout.width); ++column) {
    if (!names[column].empty()) state->places.add(names[column], column);
  }
  return Table(std::move(state));
}

int64_t Table::size() const {
  state_->warn_of_guessed_header();
  return state_->layout.row_count;
}

bool Table::has_header() const { return state_->layout.has_header; }
bool Table::contains(std::string_view name) const { return !state_->places.matches(name).empty(); }
std::vector<std::string> Table::names() const { return names_except({}); }

std::vector<std::string> Table::names_except(const std::vector<std::string>& unwanted) const {
  std::vector<std::string> names = state_->layout.names;
  for (const std::string& name : unwanted) names[state_->find(name)].clear();
  state_->warn_of_guessed_header();
  std::erase(names, "");
  return names;
}

Tensor Table::column(std::string_view name, DType dtype) const {
  return columns({std::string(name)}, dtype).reshape({size()});
}

Tensor Table::columns(const std::vector<std::string>& names, DType dtype) const {
  std::vector<size_t> places;
  std::map<std::string_view, size_t> times, found;
  for (const std::string& name : names) ++times[name];
  for (const std::string& name : names) places.push_back(state_->find(name, found[name]++, times[name]));
  switch (dtype) {
    case DType::float32: return state_->numbers<float>(places);
    case DType::float64: return state_->numbers<double>(places);
    case DType::uint8: return state_->numbers<uint8_t>(places);
    case DType::int32: return state_->numbers<int32_t>(places);
    case DType::int64: return state_->numbers<int64_t>(places);
    case DType::string: return state_->strings(places);
    default: fail("CSV cells are read as float32, float64, uint8, int32, int64 or string, not as {}", dtype);
  }
}

Dataset Table::dataset() const {
  const CsvLayout& layout = state_->layout;
  std::vector<bool> has_number(layout.width), has_word(layout.width);
  for_each_row(state_->text, layout, [&](const CsvRecords& row) {
    for (size_t column = 0; column < std::min(layout.width, row.cells().size()); ++column) {
      const std::string_view cell = row.cells()[column];
      if (has_word[column]) continue;
      if (!is_number(cell)) {
        has_word[column] = !is_gap(cell);
        continue;
      }
      has_number[column] = true;
      // A double would round a long identifier into another.
      has_word[column] = cell.size() > 15 && std::ranges::all_of(cell, is_digit);
    }
  });

  std::vector<size_t> numeric, others;
  for (const std::string& name : names()) {
    const size_t column = state_->find(name);
    (column < layout.width && has_number[column] && !has_word[column] ? numeric : others).push_back(column);
  }
  const Tensor numbers =
      state_->convert_cells<double>(numeric, [&](std::string_view cell, size_t column, int64_t line) {
        const bool stays_open = !state_->options.fill && is_gap(cell);
        return stays_open ? NAN : state_->number_in(cell, column, line).real;
      });
  const Tensor words = state_->strings(others);

  std::map<size_t, Tensor> by_place;
  for (size_t index = 0; index < numeric.size(); ++index)
    by_place[numeric[index]] = take_column<double>(numbers, index);
  for (size_t index = 0; index < others.size(); ++index)
    by_place[others[index]] = take_column<std::string>(words, index);
  std::vector<Column> columns;
  for (const auto& [place, values] : by_place) columns.push_back({layout.names[place], values});
  return Dataset(std::move(columns));
}

Classes Table::classes(std::string_view name, std::vector<std::string> known) const {
  const std::optional<std::string>& fill = state_->options.fill_class;
  if (known.empty()) {
    std::vector<std::string> cells = column(name, DType::string).to_vector<std::string>();
    std::ranges::replace(cells, std::string(), fill.value_or(""));
    const std::set<std::string> distinct(cells.begin(), cells.end());
    known.assign(distinct.begin(), distinct.end());
    const size_t place = state_->find(name);
    if (const auto twins = find_respelling(known); twins && state_->is_first("spelling", place)) {
      warn(
          fmt::format("{}, {}: {} and {} are two classes, but look like one; mend the file, or list the "
                      "classes in the call",
                      state_->file, state_->describe(place), excerpt(twins->first), excerpt(twins->second)));
    }
    // Classes that are numbers go by value, so that 10 follows 9.
    const auto has_value = [](const std::string& cell) { return parse_number(cell, '.').has_value(); };
    const auto value_of = [](const std::string& cell) { return parse_number(cell, '.')->real; };
    if (std::ranges::all_of(known, has_value)) std::ranges::stable_sort(known, {}, value_of);
  }
  std::map<std::string_view, int32_t> numbers;
  for (size_t index = 0; index < known.size(); ++index) numbers.emplace(known[index], index);
  const Tensor labels =
      state_->convert_cells<int32_t>({state_->find(name)}, [&](std::string_view cell, size_t, int64_t) {
        if (cell.empty() && !fill) fail("the cell is empty; mend it, or set the option 'fill_class'");
        if (cell.empty()) cell = *fill;
        const auto entry = numbers.find(cell);
        if (entry == numbers.end()) fail("{} is none of the classes {}", excerpt(cell), excerpts(known));
        return entry->second;
      });
  return {labels.reshape({size()}), std::move(known)};
}

}  // namespace gradweave
