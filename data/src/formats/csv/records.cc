#include "formats/csv/records.h"

#include <algorithm>

#include "text/text.h"

namespace gradweave {
namespace {

bool is_line_end(char letter) { return letter == '\n' || letter == '\r'; }

}  // namespace

CsvPosition next_line(std::string_view text, CsvPosition start) {
  size_t end = start.offset;
  while (end < text.size() && !is_line_end(text[end])) ++end;
  return {std::min(text.size(), end + (text.substr(end, 2) == "\r\n" ? 2 : 1)), start.line + 1};
}

bool CsvRecords::is_empty() const {
  return !stray_quote_ &&
         std::ranges::all_of(cells_, [](std::string_view cell) { return trim(cell).empty(); });
}

bool CsvRecords::advance(bool stops_at_empty) {
  while (next_.offset < text_.size()) {
    read_record();
    if (stops_at_empty || !is_empty()) return true;
  }
  return false;
}

void CsvRecords::read_record() {
  current_ = next_;
  cells_.clear();
  unquoted_.clear();
  stray_quote_ = false;
  for (size_t& at = next_.offset;; ++at) {
    skip_padding();
    cells_.push_back(at < text_.size() && text_[at] == '"' ? read_quoted() : read_plain());
    if (at == text_.size() || text_[at] != separator_) break;
  }
  if (separator_ == ' ' && cells_.size() > 1 && cells_.back().empty()) cells_.pop_back();
  end_ = next_.offset;
  next_ = next_line(text_, next_);
}

void CsvRecords::skip_padding() {
  size_t& at = next_.offset;
  while (at < text_.size() && (text_[at] == ' ' || (text_[at] == '\t' && separator_ != '\t'))) ++at;
}

std::string_view CsvRecords::read_plain() {
  const size_t begin = next_.offset;
  size_t end = begin;
  while (end < text_.size() && text_[end] != separator_ && !is_line_end(text_[end])) ++end;
  next_.offset = end;
  return trim(text_.substr(begin, end - begin));
}

std::string_view CsvRecords::read_quoted() {
  std::string& cell = unquoted_.emplace_back();
  for (size_t& at = ++next_.offset; at < text_.size();) {
    if (is_line_end(text_[at])) {
      cell += '\n';
      next_ = next_line(text_, next_);
    } else if (text_[at] == escape_ && at + 1 < text_.size() &&
               (text_[at + 1] == '"' || text_[at + 1] == escape_)) {
      cell += text_[at + 1];
      at += 2;
    } else if (text_[at] != '"') {
      cell += text_[at++];
    } else if (text_.substr(at, 2) == "\"\"") {
      cell += '"';
      at += 2;
    } else {
      ++at;
      stray_quote_ |= !read_plain().empty();
      return cell;
    }
  }
  stray_quote_ = true;
  return cell;
}

}  // namespace gradweave
