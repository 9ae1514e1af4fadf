#pragma once

#include <google/protobuf/message.h>

#include "readers.h"

namespace fuzz {

/// From 0 up to but without `count`.
inline int below(size_t count, Random& random) { return static_cast<int>(random() % count); }

template <class List>
auto& any_of(List& list, Random& random) {
  return list[below(list.size(), random)];
}

/// A neighbour of `old`, a small number, or one at the edge of a type.
int64_t odd_integer(int64_t old, Random& random);
double odd_real(Random& random);

/// Overwrites, drops or repeats a few bytes.
void mutate_bytes(std::string& bytes, Random& random);
/// Sets, clears, repeats or drops one field at any depth.
void mutate_message(google::protobuf::Message& message, Random& random);

}  // namespace fuzz
