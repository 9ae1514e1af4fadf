#include "output.h"

#include <fmt/format.h>
#include <gradweave/data/files.h>

#include <sstream>

#include "core/text.h"

namespace gradweave::command {
namespace {

std::string escape_byte(char byte) { return fmt::format("\\x{:02x}", static_cast<uint8_t>(byte)); }

}  // namespace

std::string printable(std::string_view text) {
  const std::string valid = mend_utf8(text, escape_byte);
  std::string shown;
  for (size_t at = 0; at < valid.size(); ++at) {
    const auto byte = static_cast<uint8_t>(valid[at]);
    const bool begins_c1_control = byte == 0xC2 && static_cast<uint8_t>(valid[at + 1]) < 0xA0;
    if (begins_c1_control) shown += escape_byte(valid[at++]);
    shown +=
        begins_c1_control || byte < ' ' || byte == 0x7F ? escape_byte(valid[at]) : std::string(1, valid[at]);
  }
  return shown;
}

std::string csv_cell(std::string_view text) {
  const size_t first = text.find_first_not_of(" \t\r\n");
  const bool is_formula =
      first != std::string_view::npos && std::string_view("=+-@").find(text[first]) != std::string_view::npos;
  std::string cell = is_formula ? "'" : "";
  for (const char letter : text) cell.append(letter == '"' ? 2 : 1, letter);
  return text.find_first_of(",;\t\"\r\n") == std::string_view::npos ? cell : '"' + cell + '"';
}

void print_table(const std::vector<std::vector<std::string>>& rows) {
  // One very long name should not push every row off the screen.
  constexpr size_t widest_column = 72;
  std::vector<size_t> widths;
  for (const std::vector<std::string>& row : rows) {
    widths.resize(std::max(widths.size(), row.size()));
    for (size_t column = 0; column < row.size(); ++column) {
      widths[column] = std::max(widths[column], std::min(row[column].size(), widest_column));
    }
  }
  for (const std::vector<std::string>& row : rows) {
    std::string line;
    for (size_t column = 0; column < row.size(); ++column) {
      line += fmt::format("{:<{}}  ", printable(row[column]), widths[column]);
    }
    fmt::print("{}\n", line.substr(0, line.find_last_not_of(' ') + 1));
  }
}

NamedFile::NamedFile(const std::string& argument) : name(argument.substr(0, argument.find('='))) {
  if (name.size() < argument.size()) file = argument.substr(name.size() + 1);
}

void NamedFile::deliver(const Tensor& tensor) const {
  if (!file.empty()) return write_npy(file, tensor);
  fmt::print("{}  {} {}\n", printable(name), to_string(tensor.dtype()), to_string(tensor.shape()));
  std::istringstream lines(to_string(tensor));
  for (std::string line; std::getline(lines, line);) fmt::print("{}\n", printable(line));
}

}  // namespace gradweave::command
