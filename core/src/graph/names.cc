#include "graph/names.h"

#include <algorithm>

#include "core/fail.h"

namespace gradweave {
namespace {

bool is_upper(char letter) { return letter >= 'A' && letter <= 'Z'; }

bool can_start_name(char letter) {
  return is_upper(letter) || (letter >= 'a' && letter <= 'z') || (letter >= '0' && letter <= '9') ||
         letter == '.';
}

bool can_continue_name(char letter) {
  return can_start_name(letter) || letter == '_' || letter == '-' || letter == '/' || letter == '>';
}

std::string lower_case(std::string_view name) {
  std::string lower(name);
  for (char& letter : lower) {
    if (is_upper(letter)) letter = static_cast<char>(letter - 'A' + 'a');
  }
  return lower;
}

}  // namespace

void check_name(std::string_view full_name) {
  if (full_name.empty() || !can_start_name(full_name[0]) ||
      !std::ranges::all_of(full_name, can_continue_name)) {
    fail("'{}' is not a valid name: start with an ASCII letter or digit, and go on with those or _ . - /",
         full_name);
  }
}

bool is_in_scope(std::string_view name, std::string_view scope) {
  if (scope.ends_with('/')) scope.remove_suffix(1);
  return scope.empty() ||
         (name.starts_with(scope) && (name.size() == scope.size() || name[scope.size()] == '/'));
}

std::string NameTable::find_free(const std::string& wanted) {
  const auto entry = next_suffix_.find(lower_case(wanted));
  if (entry == next_suffix_.end()) return wanted;
  int& suffix = entry->second;
  while (next_suffix_.contains(fmt::format("{}_{}", entry->first, suffix))) ++suffix;
  return fmt::format("{}_{}", wanted, suffix);
}

void NameTable::take(std::string_view name) { next_suffix_.try_emplace(lower_case(name), 1); }

}  // namespace gradweave
