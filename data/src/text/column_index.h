// Finds columns by name, whatever the letter case and the blanks around it.
#pragma once

#include <map>
#include <optional>
#include <vector>

#include "core/fail.h"
#include "text/text.h"

namespace gradweave {

class ColumnIndex {
 public:
  explicit ColumnIndex(const std::vector<std::string>& names = {}) {
    for (size_t place = 0; place < names.size(); ++place) add(names[place], place);
  }
  void add(const std::string& name, size_t place) {
    columns_.emplace(lower_case(trim(name)), std::pair(name, place));
  }

  /// The places of those with this very name, or else of those that are like it.
  std::vector<size_t> matches(std::string_view name) const {
    std::vector<size_t> same, alike;
    for (auto [entry, end] = columns_.equal_range(lower_case(trim(name))); entry != end; ++entry)
      (entry->second.first == name ? same : alike).push_back(entry->second.second);
    return same.empty() ? alike : same;
  }

  /// Throws if several match.
  std::optional<size_t> find(std::string_view name) const {
    const std::vector<size_t> found = matches(name);
    if (found.size() > 1) fail("the data has {} columns named {}", found.size(), excerpt(name));
    return found.empty() ? std::nullopt : std::optional(found[0]);
  }

 private:
  std::multimap<std::string, std::pair<std::string, size_t>> columns_;
};

}  // namespace gradweave
