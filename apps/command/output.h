// Names come from files that anyone may have made. Whatever they hold, these keep them text.
#pragma once

#include <gradweave/core.h>

namespace gradweave::command {

/// With control characters and bytes that are not UTF-8 as \xNN, so that a terminal obeys none of it.
std::string printable(std::string_view text);
/// Quoted where need be, and after an apostrophe where a spreadsheet would see a formula.
std::string csv_cell(std::string_view text);

/// Prints rows in aligned columns.
void print_table(const std::vector<std::vector<std::string>>& rows);

/// An argument of the form NAME or NAME=FILE.
struct NamedFile {
  explicit NamedFile(const std::string& argument);
  /// Writes the tensor to the file as .npy, or prints it if there is no file.
  void deliver(const Tensor& tensor) const;

  std::string name;
  std::string file;
};

}  // namespace gradweave::command
