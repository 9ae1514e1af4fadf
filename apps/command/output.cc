#include "output.h"

#include <fmt/format.h>
#include <fmt/ranges.h>
#include <gradweave/data/files.h>

namespace gradweave::command {
namespace {

/// The length of the character at the start of `text`, or 0 if it is a control character or not UTF-8.
size_t printable_length(std::string_view text) {
  const auto lead = static_cast<uint8_t>(text[0]);
  if (lead < 0x80) return lead >= ' ' && lead != 0x7F ? 1 : 0;
  const size_t length = lead >= 0xF0 ? 4 : lead >= 0xE0 ? 3 : 2;
  if (lead < 0xC2 || lead > 0xF4 || text.size() < length) return 0;
  // The second byte's range rules out control characters, overlong forms, surrogates and too high a code.
  const int lowest = lead == 0xC2 || lead == 0xE0 ? 0xA0 : lead == 0xF0 ? 0x90 : 0x80;
  const int highest = lead == 0xED ? 0x9F : lead == 0xF4 ? 0x8F : 0xBF;
  const auto second = static_cast<uint8_t>(text[1]);
  const auto continues = [](char byte) { return (byte & 0xC0) == 0x80; };
  return second >= lowest && second <= highest && std::ranges::all_of(text.substr(1, length - 1), continues)
             ? length
             : 0;
}

/// Spells each byte that is not printable, or is one of `also`, as `stem` and two hex digits.
std::string escaped(std::string_view text, std::string_view stem, std::string_view also = {}) {
  std::string result;
  while (!text.empty()) {
    const size_t length = also.find(text[0]) == std::string_view::npos ? printable_length(text) : 0;
    result += length > 0 ? std::string(text.substr(0, length))
                         : fmt::format("{}{:02x}", stem, static_cast<uint8_t>(text[0]));
    text.remove_prefix(std::max<size_t>(length, 1));
  }
  return result;
}

}  // namespace

std::string printable(std::string_view text) { return escaped(text, "\\x"); }

std::string json_string(std::string_view text) { return '"' + escaped(text, "\\u00", "\"\\") + '"'; }

std::string json_shape(const Shape& shape) {
  if (!shape.has_rank()) return "null";
  std::vector<std::string> dims;
  for (const int64_t dim : shape.dims()) dims.push_back(dim == any ? "null" : std::to_string(dim));
  return fmt::format("[{}]", fmt::join(dims, ", "));
}

std::string json_list(const std::vector<std::string>& items) {
  return items.empty() ? "[]" : fmt::format("[\n  {}\n]", fmt::join(items, ",\n  "));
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
  const std::string values = to_string(tensor);
  for (size_t start = 0; start < values.size();) {
    const size_t end = std::min(values.find('\n', start), values.size());
    fmt::print("{}\n", printable(std::string_view(values).substr(start, end - start)));
    start = end + 1;
  }
}

}  // namespace gradweave::command
