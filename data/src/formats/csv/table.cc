// A table keeps the file's text and cuts it anew for each request. Keeping the cells would take several times
// the memory of the file.
#include <gradweave/data/csv.h>

#include <cmath>
#include <limits>
#include <map>
#include <set>

#include "core/fail.h"
#include "formats/csv/layout.h"
#include "formats/csv/numbers.h"
#include "io/byte_stream.h"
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

}  // namespace

struct Table::State {
  std::string file;
  std::string text;
  CsvLayout layout;
  std::optional<double> fill;
  /// From names in lower case.
  std::multimap<std::string, size_t> places;

  size_t find(std::string_view name) const {
    std::vector<size_t> alike, same;
    const auto [begin, end] = places.equal_range(lower_case(trim(name)));
    for (auto entry = begin; entry != end; ++entry) {
      (layout.names[entry->second] == name ? same : alike).push_back(entry->second);
    }
    const std::vector<size_t>& found = same.empty() ? alike : same;
    if (found.size() > 1) fail("{} has {} columns named {}", file, found.size(), excerpt(name));
    if (found.size() == 1) return found[0];
    if (layout.has_header)
      fail("{} has no column {}; it has {}", file, excerpt(name), excerpts(layout.names));
    fail(
        "{} has no column {}. Its first row holds numbers, so the columns are named '0' to '{}'; if that row "
        "is "
        "a header, set the option 'header'",
        file, excerpt(name), layout.names.size() - 1);
  }

  /// Calls `convert(cell)` for the given columns of each row, and adds the place to what it throws.
  template <class T, class Convert>
  Tensor convert_cells(const std::vector<size_t>& columns, const Convert& convert) const {
    Tensor result = Tensor::uninitialized(dtype_of<T>(), {layout.row_count, columns.size()});
    T* next = result.values<T>().data();
    for (CsvRecords row(text, layout.separator, layout.first_row); row.advance();) {
      for (const size_t column : columns) {
        try {
          *next++ = convert(row.cells()[column]);
        } catch (const Error& error) {
          fail("{}, line {}, column {}{}: {}", file, row.position().line, column + 1,
               layout.has_header ? " (" + excerpt(layout.names[column]) + ")" : "", error.what());
        }
      }
    }
    return result;
  }

  std::optional<CellNumber> parse(std::string_view cell) const {
    if (layout.decimal) return parse_number(cell, *layout.decimal);
    const std::optional<CellNumber> with_point = parse_number(cell, '.');
    if (with_point && with_point->integer) return with_point;
    const std::optional<CellNumber> with_comma = parse_number(cell, ',');
    if (!with_point || !with_comma) return with_point ? with_point : with_comma;
    // Semicolons are the mark of the locales in which 1.234 is a thousand and more.
    const bool is_plain = layout.separator != ';' && cell.find(',') == std::string_view::npos;
    if (!is_plain && with_point->real != with_comma->real) {
      fail("{} may be {} or {}; set the option 'decimal'", excerpt(cell), with_point->real, with_comma->real);
    }
    return with_point;
  }

  CellNumber number_in(std::string_view cell) const {
    if (const std::optional<CellNumber> number = parse(cell)) return *number;
    if (is_number(cell))
      fail("{} does not go with the file's decimal mark '{}'", excerpt(cell), *layout.decimal);
    if (fill) return {*fill};
    fail("{}; mend it, or set the option 'fill'",
         cell.empty() ? "the cell is empty" : excerpt(cell) + " is not a finite number");
  }

  template <class T>
  Tensor numbers(const std::vector<size_t>& columns) const {
    return convert_cells<T>(columns, [&](std::string_view cell) {
      const CellNumber number = number_in(cell);
      const std::optional<T> value = narrow<T>(number);
      if (!value) fail("{} does not fit the type {}", number.real, dtype_of<T>());
      return *value;
    });
  }
};

Table read_csv(const std::filesystem::path& path, const CsvOptions& options) {
  ByteStream stream(path);
  stream.reject_if_foreign("a CSV file");
  auto state = std::make_shared<Table::State>();
  state->file = stream.name();
  state->text = to_utf8(stream.read_rest());
  state->layout = find_layout(state->text, options, state->file);
  state->fill = options.fill;
  const std::vector<std::string>& names = state->layout.names;
  for (size_t column = 0; column < names.size(); ++column) {
    if (!names[column].empty()) state->places.emplace(lower_case(names[column]), column);
  }
  return Table(std::move(state));
}

int64_t Table::size() const { return state_->layout.row_count; }
bool Table::has_header() const { return state_->layout.has_header; }
bool Table::contains(std::string_view name) const { return state_->places.contains(lower_case(trim(name))); }
std::vector<std::string> Table::names() const { return names_except({}); }

std::vector<std::string> Table::names_except(const std::vector<std::string>& unwanted) const {
  std::vector<std::string> names = state_->layout.names;
  for (const std::string& name : unwanted) names[state_->find(name)].clear();
  std::erase(names, "");
  return names;
}

Tensor Table::column(std::string_view name, DType dtype) const {
  return columns({std::string(name)}, dtype).reshape({size()});
}

Tensor Table::columns(const std::vector<std::string>& names, DType dtype) const {
  std::vector<size_t> places;
  for (const std::string& name : names) places.push_back(state_->find(name));
  switch (dtype) {
    case DType::float32: return state_->numbers<float>(places);
    case DType::float64: return state_->numbers<double>(places);
    case DType::uint8: return state_->numbers<uint8_t>(places);
    case DType::int32: return state_->numbers<int32_t>(places);
    case DType::int64: return state_->numbers<int64_t>(places);
    case DType::string:
      return state_->convert_cells<std::string>(places, [](std::string_view cell) { return cell; });
    default: fail("CSV cells are read as float32, float64, uint8, int32, int64 or string, not as {}", dtype);
  }
}

Classes Table::classes(std::string_view name, std::vector<std::string> known) const {
  if (known.empty()) {
    const std::vector<std::string> cells = column(name, DType::string).to_vector<std::string>();
    const std::set<std::string> distinct(cells.begin(), cells.end());
    known.assign(distinct.begin(), distinct.end());
    // Classes that are numbers go by value, so that 10 follows 9.
    if (std::ranges::all_of(known,
                            [](const std::string& cell) { return parse_number(cell, '.').has_value(); })) {
      std::ranges::stable_sort(known, {},
                               [](const std::string& cell) { return parse_number(cell, '.')->real; });
    }
  }
  std::map<std::string_view, int32_t> numbers;
  for (size_t index = 0; index < known.size(); ++index) numbers.emplace(known[index], index);
  const Tensor labels = state_->convert_cells<int32_t>({state_->find(name)}, [&](std::string_view cell) {
    if (cell.empty()) fail("the cell is empty");
    const auto entry = numbers.find(cell);
    if (entry == numbers.end()) fail("{} is none of the classes {}", excerpt(cell), excerpts(known));
    return entry->second;
  });
  return {labels.reshape({size()}), std::move(known)};
}

}  // namespace gradweave
