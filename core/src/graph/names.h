#pragma once

#include <string>
#include <string_view>
#include <unordered_map>

namespace gradweave {

/// Throws unless TensorFlow would accept `full_name` for a node.
void check_name(std::string_view full_name);

/// Whether `name` equals `scope` or lies below it. Everything lies in the empty scope.
bool is_in_scope(std::string_view name, std::string_view scope);

/// The names that nodes and scopes have taken, compared without regard to case, as in TensorFlow.
class NameTable {
 public:
  /// `wanted`, or else the first free `wanted_N`.
  std::string find_free(const std::string& wanted);
  void take(std::string_view name);

 private:
  /// For each name in lower case, a number below which all its suffixes are taken.
  std::unordered_map<std::string, int> next_suffix_;
};

}  // namespace gradweave
