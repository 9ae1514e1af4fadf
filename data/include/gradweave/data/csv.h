#pragma once

#include <gradweave/core/tensor.h>
#include <gradweave/data/dataset.h>

#include <filesystem>
#include <optional>

namespace gradweave {

/// What is left open is told from the file's content. Where that is ambiguous, the error names the option.
struct CsvOptions {
  /// Takes the place of gaps: cells that are empty, or say "NA", "null", "?" or the like. Without it, they
  /// are errors. It replaces other words too, but with a warning.
  std::optional<double> fill = {};
  /// Whether a row of names stands above the data.
  std::optional<bool> header = {};
  /// Comma, semicolon, tab, '|' and space are recognised.
  std::optional<char> separator = {};
  /// '.' or ','. The other one may then group thousands.
  std::optional<char> decimal = {};
  /// Lines to pass over at the top.
  int64_t skip_lines = 0;
  /// Lines to pass over at the bottom, not counting blank ones.
  int64_t skip_last_lines = 0;
  /// Whether an empty row in the table is a row of gaps. By default it is passed over, with a warning.
  std::optional<bool> keep_empty_rows = {};
  /// In quotes, makes a letter of the quote or the escape that follows it. Usually '\\'.
  std::optional<char> escape = {};
  /// The class of an empty cell in `Table::classes`. Without it, that is an error.
  std::optional<std::string> fill_class = {};
  /// The columns' names, in place of the header's or the numbers.
  std::vector<std::string> names = {};
};

/// A column of words, numbered.
struct Classes {
  /// int32 [rows]: each row's place in `names`.
  Tensor labels;
  std::vector<std::string> names;
};

/// The rows of a CSV file. Cells are converted when they are asked for, so other columns may hold anything.
/// Names match in either letter case. Errors give the line and the column.
class Table {
 public:
  int64_t size() const;
  bool has_header() const;
  /// Without a header: "0", "1" and so on. Columns with a blank name, such as pandas's index, are left out.
  std::vector<std::string> names() const;
  std::vector<std::string> names_except(const std::vector<std::string>& unwanted) const;
  bool contains(std::string_view name) const;

  /// One column, as [rows]. `dtype` may be `string`. An integer type takes only whole numbers in its range.
  Tensor column(std::string_view name, DType dtype = DType::float32) const;
  /// Several columns, as [rows, names]. Those that share a name must all be asked for, and come in their
  /// order.
  Tensor columns(const std::vector<std::string>& names, DType dtype = DType::float32) const;
  /// Numbers the distinct values of a column in sorted order, or else by their place in `known`, which is how
  /// a test file gets the numbers of the training file.
  Classes classes(std::string_view name, std::vector<std::string> known = {}) const;
  /// All named columns as they are, for an Encoder. A column of numbers is float64, with NaN for its gaps
  /// unless `fill` is set. Any other holds strings.
  Dataset dataset() const;

 private:
  friend Table read_csv(const std::filesystem::path& path, const CsvOptions& options);
  struct State;
  explicit Table(std::shared_ptr<const State> state) : state_(std::move(state)) {}

  std::shared_ptr<const State> state_;
};

/// Reads CSV as spreadsheets and programs save it, whatever the locale. A title above the table is passed
/// over, with a warning.
Table read_csv(const std::filesystem::path& path, const CsvOptions& options = {});

}  // namespace gradweave
