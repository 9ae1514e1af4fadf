// What --json prints.
#pragma once

#include <fmt/core.h>
#include <gradweave/core/shape.h>

#include <nlohmann/json.hpp>

#include "core/text.h"

namespace gradweave::command {

using Json = nlohmann::ordered_json;

/// A byte that is not UTF-8 becomes the character of its number.
inline Json json_text(std::string_view text) {
  return mend_utf8(text, [](char byte) { return decode({&byte, 1}, "ISO-8859-1", 1); });
}

/// An unknown dimension is null, and so is a shape of unknown rank.
inline Json json_shape(const Shape& shape) {
  if (!shape.has_rank()) return nullptr;
  Json dims = Json::array();
  for (const int64_t dim : shape.dims()) dims.push_back(dim == any ? Json() : Json(dim));
  return dims;
}

/// In ASCII, so that a terminal obeys none of it.
inline void print_document(const Json& document) { fmt::print("{}\n", document.dump(-1, ' ', true)); }

}  // namespace gradweave::command
