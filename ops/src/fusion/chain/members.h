// Which steps can run as one chain.
#pragma once

#include "core/program.h"

namespace gradweave {

bool is_map(const plan::Step& step);

/// The elements that a chain goes through, as rows.
struct ChainShape {
  int64_t count;
  int64_t width;

  int64_t rows() const { return count / width; }
  /// Whether broadcasting the value to `to` gives each row one of its elements.
  bool spreads(const plan::Value& value, const Shape& to) const;
};

enum class ChainRole {
  none,
  /// Element-wise, on all elements or on one for each row.
  map,
  row_map,
  row_reduction,
  /// The results of these two are complete only when the chain is done.
  column_sum,
  join,
};

ChainRole role_in(const ChainShape& shape, const plan::Step& step);

struct ChainMembers {
  /// The largest group round `last` that can run in its place. Empty if it cannot be in a chain.
  static ChainMembers find(plan::Step& last);

  ChainShape shape{};
  /// Inputs first.
  std::vector<plan::Step*> steps;
};

/// Steps that the members had better repeat than read, since they follow from what is read anyway. Inputs
/// first.
std::vector<plan::Step*> steps_to_repeat(const ChainMembers& members);

}  // namespace gradweave
