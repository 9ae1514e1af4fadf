#include <fmt/format.h>
#include <gradweave/data/files.h>
#include <gradweave/summary.h>

#include "commands.h"
#include "output.h"

namespace gradweave::command {
namespace {

namespace fs = std::filesystem;

std::vector<std::string> split(std::string_view text, char separator) {
  std::vector<std::string> parts(1);
  for (const char letter : text) {
    if (letter == separator) {
      parts.emplace_back();
    } else {
      parts.back() += letter;
    }
  }
  return parts;
}

std::vector<std::string> read_lines(const fs::path& path) {
  const std::string text = read_text(path);
  std::vector<std::string> lines = split(text, text.find('\n') == std::string::npos ? '\r' : '\n');
  if (lines.back().empty()) lines.pop_back();
  for (std::string& line : lines) line.erase(line.find_last_not_of("\r\t") + 1);
  return lines;
}

bool is_quoted(const std::string& cell) {
  return cell.size() >= 2 && cell.front() == '"' && cell.back() == '"';
}

std::string unquoted(const std::string& cell) {
  if (!is_quoted(cell)) return cell;
  std::string text;
  for (size_t place = 1; place + 1 < cell.size(); place += cell.compare(place, 2, "\"\"") == 0 ? 2 : 1)
    text += cell[place];
  return text;
}

/// The projector's own format: a label a line, or columns between tabs under a line of their names.
std::vector<summary::LabelColumn> read_labels(const fs::path& path, int64_t points) {
  std::vector<std::string> lines = read_lines(path);
  const bool has_header = !lines.empty() && lines[0].find('\t') != std::string::npos;
  // A blank line is a label only where the count needs it.
  const auto is_blank = [](const std::string& line) {
    return line.find_first_not_of(" \t") == std::string::npos;
  };
  if (std::ssize(lines) - std::ranges::count_if(lines, is_blank) == points + has_header)
    std::erase_if(lines, is_blank);
  while (std::ssize(lines) > points + has_header && is_blank(lines.back())) lines.pop_back();
  if (std::ssize(lines) != points + has_header) {
    throw Error(fmt::format("there are {} points, but '{}' has {} labels {}", points, path.string(),
                            lines.size() - has_header,
                            has_header ? "under its header" : "(a single column has no header)"));
  }
  if (!has_header) return {{"label", lines}};

  std::vector<summary::LabelColumn> columns;
  const std::vector<std::string> names = split(lines[0], '\t');
  // The format has no quoting, but a header in quotes shows that the file's writer used it.
  const bool uses_quotes = std::ranges::all_of(names, is_quoted);
  for (const std::string& name : names) columns.push_back({uses_quotes ? unquoted(name) : name, {}});
  for (size_t line = 1; line < lines.size(); ++line) {
    std::vector<std::string> cells = split(lines[line], '\t');
    if (cells.size() > columns.size()) {
      throw Error(fmt::format("line {} of '{}' has {} columns, but its header has {}", line + 1,
                              path.string(), cells.size(), columns.size()));
    }
    cells.resize(columns.size());
    if (uses_quotes) std::ranges::transform(cells, cells.begin(), unquoted);
    for (size_t column = 0; column < cells.size(); ++column) columns[column].values.push_back(cells[column]);
  }
  return columns;
}

std::vector<Checkpoint> open_checkpoints(const ProjectorCall& call) {
  std::vector<Checkpoint> checkpoints;
  for (const std::string& path : call.checkpoints) {
    // A bare name is looked for in the log directory.
    const fs::path inside = fs::path(call.logdir) / path;
    std::error_code ignored;
    checkpoints.emplace_back(fs::exists(inside.string() + ".index", ignored) ? inside : fs::path(path));
  }
  if (!checkpoints.empty()) return checkpoints;
  for (const fs::path& prefix : find_checkpoints(call.logdir)) checkpoints.emplace_back(prefix);
  if (checkpoints.empty()) throw Error(fmt::format("there is no checkpoint in '{}'", call.logdir));
  return checkpoints;
}

}  // namespace

void fill_projector(const ProjectorCall& call) {
  const std::vector<Checkpoint> checkpoints = open_checkpoints(call);
  const std::string key = call.tensor.substr(0, call.tensor.size() - (call.tensor.ends_with(":0") ? 2 : 0));
  summary::EmbeddingOptions options;
  if (!call.labels.empty()) options.columns = read_labels(call.labels, checkpoints[0].read(key).shape()[0]);
  for (const std::string& name : summary::project_checkpoints(call.logdir, key, checkpoints, options)) {
    fmt::print("{}\n", printable(name));
  }

  // Below its log directory, TensorBoard looks only into folders that have an event file.
  const auto is_event_file = [](const fs::directory_entry& entry) {
    return entry.path().filename().string().find("tfevents") != std::string::npos;
  };
  if (std::ranges::none_of(fs::directory_iterator(call.logdir), is_event_file))
    summary::Writer(call.logdir).flush();
}

}  // namespace gradweave::command
