#include <set>
#include <sstream>

#include "graph/terms/terms.h"

namespace gradweave::terms {
namespace {

/// A tensor with a letter for each axis.
struct Labelled {
  bool has(char label) const { return labels.find(label) != std::string::npos; }
  int axis_of(char label) const { return static_cast<int>(labels.find(label)); }

  Outputs sizes(const std::string& chosen) const {
    Outputs found;
    for (const char label : chosen) found.push_back(size_at(tensor, axis_of(label)));
    return found;
  }
  Output in_order(const std::string& order) const {
    Dims axes;
    for (const char label : order) axes.push_back(axis_of(label));
    return permuted(tensor, axes);
  }
  void sum_over(int axis) {
    tensor = reduce_sum(tensor, axis);
    labels.erase(axis, 1);
  }
  /// Takes the diagonal where a letter repeats, and sums over those that are not in `needed`.
  void reduce_to(const std::string& needed) {
    for (auto axis = static_cast<int>(labels.size()); axis-- > 0;) {
      const int first = axis_of(labels[axis]), last = static_cast<int>(labels.size()) - 1;
      if (first != axis)
        tensor = select(equal(count_to(size_at(tensor, first), last - first),
                              count_to(size_at(tensor, axis), last - axis)),
                        tensor, 0);
      if (first != axis || needed.find(labels[axis]) == std::string::npos) sum_over(axis);
    }
  }

  Output tensor;
  std::string labels;
};

Labelled contracted(Labelled a, Labelled b, const std::string& needed) {
  a.reduce_to(needed + b.labels);
  b.reduce_to(needed + a.labels);
  std::string shared, summed, left, right;
  for (const char label : a.labels)
    (!b.has(label) ? left : needed.find(label) == std::string::npos ? summed : shared) += label;
  std::ranges::copy_if(b.labels, std::back_inserter(right), [&](char label) { return !a.has(label); });
  const Graph graph = a.tensor.graph();
  const auto matrices = [&](const Labelled& x, const std::string& rows, const std::string& columns) {
    return shaped(
        x.in_order(shared + rows + columns),
        x.sizes(shared) + Outputs{product_of(graph, x.sizes(rows)), product_of(graph, x.sizes(columns))});
  };
  const Output result = product(matrices(a, left, summed), matrices(b, summed, right));
  return {
      shaped(result, dims_of(result, 0, static_cast<int>(shared.size())) + a.sizes(left) + b.sizes(right)),
      shared + left + right};
}

/// The axes that "..." stands for get the last `count` digits.
std::string with_digits(std::string term, int count) {
  const std::string digits = "0123456789";
  const size_t dots = term.find("...");
  if (dots != std::string::npos && (count < 0 || count > 10)) fail("'{}' does not fit its tensor", term);
  return dots == std::string::npos ? term : term.replace(dots, 3, digits.substr(digits.size() - count));
}

}  // namespace

Output einstein_sum(std::string equation, const Outputs& inputs) {
  std::erase(equation, ' ');
  const size_t arrow = equation.find("->");
  std::istringstream terms(equation.substr(0, arrow) + ',');
  std::vector<Labelled> factors;
  std::string all;
  for (std::string term; std::getline(terms, term, ',');) {
    if (factors.size() == inputs.size()) fail("'{}' does not fit its {} inputs", equation, inputs.size());
    const Output& x = inputs[factors.size()];
    factors.push_back({x, with_digits(term, rank_of(x) + 3 - static_cast<int>(term.size()))});
    if (std::ssize(factors.back().labels) != rank_of(x))
      fail("'{}' does not fit the shape {}", term, x.shape());
    all += factors.back().labels;
  }
  if (factors.size() != inputs.size() || factors.size() > 64)
    fail("'{}' does not fit its {} inputs", equation, inputs.size());
  std::string result;
  int unnamed = 0;
  for (const char label : std::set<char>(all.begin(), all.end())) {
    const bool is_digit = label >= '0' && label <= '9';
    unnamed += is_digit;
    if (is_digit || std::ranges::count(all, label) == 1) result += label;
  }
  if (arrow != std::string::npos) result = with_digits(equation.substr(arrow + 2), unnamed);

  Labelled total = factors[0];
  for (size_t next = 1; next < factors.size(); ++next) {
    std::string needed = result;
    for (const Labelled& later : std::span(factors).subspan(next + 1)) needed += later.labels;
    total = contracted(total, factors[next], needed);
  }
  total.reduce_to(result);
  if (!std::ranges::is_permutation(total.labels, result))
    fail("the result of '{}' has an axis that no input has", equation);
  return total.in_order(result);
}

}  // namespace gradweave::terms
