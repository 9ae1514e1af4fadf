#pragma once

namespace gradweave {

/// On an Encoder's placeholders: all that it has learnt, as a list of strings.
inline constexpr const char* encoding_attr = "_gradweave_encoding";

}  // namespace gradweave
