// A safetensors file is
//
//     u64 length | a JSON object of that length | the tensors' bytes
//
// The object maps each key to its dtype, shape and data_offsets, which count from the end of the object. A
// sharded model has a JSON index, whose weight_map names the file for each key.
#pragma once

#include <array>

#include "checkpoint/reader.h"

namespace gradweave {

inline constexpr std::array<std::pair<std::string_view, DType>, 13> safetensors_dtypes{{
    {"F32", DType::float32},
    {"F64", DType::float64},
    {"F16", DType::float16},
    {"BF16", DType::bfloat16},
    {"I8", DType::int8},
    {"I16", DType::int16},
    {"I32", DType::int32},
    {"I64", DType::int64},
    {"U8", DType::uint8},
    {"U16", DType::uint16},
    {"U32", DType::uint32},
    {"U64", DType::uint64},
    {"BOOL", DType::boolean},
}};
inline constexpr std::string_view safetensors_notes_key = "__metadata__";

/// Null unless `path` is such a file or an index, or a folder that has one of these.
std::shared_ptr<const detail::CheckpointReader> open_safetensors(const std::filesystem::path& path);

}  // namespace gradweave
