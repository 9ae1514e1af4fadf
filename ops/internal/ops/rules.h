// The rules that rewrite a plan, by name, so that tests can try each alone.
#pragma once

#include <functional>
#include <string_view>
#include <vector>

namespace gradweave {

/// In the order in which they are tried.
std::vector<std::string_view> rule_names();

/// While it lives, the plans that this thread makes use only the rules that `allows`, and the program is
/// verified after each.
class RuleFilter {
 public:
  explicit RuleFilter(std::function<bool(std::string_view rule)> allows);
  ~RuleFilter();
  RuleFilter(const RuleFilter&) = delete;
  RuleFilter& operator=(const RuleFilter&) = delete;

  bool allows(std::string_view rule) const { return allows_(rule); }

 private:
  std::function<bool(std::string_view)> allows_;
  const RuleFilter* outer_;
};

}  // namespace gradweave
