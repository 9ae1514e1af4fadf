// Keeps docs/ops.md true to the table of ops and to the headers.
#include <gradweave/ops.h>

#include <set>
#include <sstream>

#include "testing.h"

namespace {

using Names = std::set<std::string>;

const std::filesystem::path source_folder = GRADWEAVE_SOURCE_FOLDER;

std::vector<std::string> split(std::istream&& text, char separator) {
  std::vector<std::string> parts;
  for (std::string part; std::getline(text, part, separator);) parts.push_back(part);
  return parts;
}

Names in_backticks(const std::string& cell) {
  const std::vector<std::string> parts = split(std::istringstream(cell), '`');
  Names names;
  for (size_t index = 1; index < parts.size(); index += 2) names.insert(parts[index]);
  return names;
}

/// The functions that a header declares at the start of a line.
Names declared_in(const std::filesystem::path& header) {
  Names names;
  for (const std::string& line : split(std::ifstream(header), '\n')) {
    const size_t open = line.find('(');
    const size_t start = line.find(' ') + 1;
    if (open != std::string::npos && std::isalpha(line[0]) && line.find(' ', start) > open && start < open) {
      names.insert(line.substr(start, open - start));
    }
  }
  return names;
}

Names lacking(Names wanted, const Names& present) {
  std::erase_if(wanted, [&](const std::string& name) { return present.contains(name); });
  return wanted;
}

}  // namespace

TEST_CASE("the reference lists every op and every function, and says which have a gradient") {
  Names listed_functions;
  Names listed_ops;
  for (const std::string& line : split(std::ifstream(source_folder / "docs/ops.md"), '\n')) {
    const std::vector<std::string> cells = split(std::istringstream(line), '|');
    if (cells.size() != 5) continue;
    listed_functions.merge(in_backticks(cells[1]));
    for (const std::string& type : in_backticks(cells[2])) {
      INFO(type);
      CHECK(listed_ops.insert(type).second);
      CHECK((gw::builtin_op(type).gradient == gw::not_differentiable) == (cells[3] == " none "));
    }
  }

  Names ops;
  for (const gw::OpDef* op : gw::builtin_ops()) ops.emplace(op->type);
  Names functions = declared_in(source_folder / "core/include/gradweave/core/sources.h");
  for (const auto& header :
       std::filesystem::directory_iterator(source_folder / "ops/include/gradweave/ops")) {
    if (!Names{"gradients", "init", "layers", "recurrent", "table"}.contains(header.path().stem()))
      functions.merge(declared_in(header));
  }
  const Names none;
  CHECK(lacking(ops, listed_ops) == none);
  CHECK(lacking(functions, listed_functions) == none);
  CHECK(lacking(listed_functions, functions) == none);
}
