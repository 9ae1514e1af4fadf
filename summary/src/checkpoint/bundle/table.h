// A checkpoint's index is a sorted table in LevelDB's format:
//
//     file     data blocks | an empty block | index block | footer
//     footer   handle of the empty block | handle of the index block | zeros up to 40 bytes | u64 magic
//     handle   varint offset | varint size without the trailer
//     block    entries | u32 offsets of entries that share nothing | u32 their count | trailer
//     entry    varint bytes shared with the last key | varint new bytes | varint value size | key | value
//     trailer  u8 compression | u32 masked CRC of the block and that byte
//
// The index block maps the last key of each data block, or a later key, to the block's handle.
#pragma once

#include <map>
#include <string>
#include <string_view>

namespace gradweave {

using SortedTable = std::map<std::string, std::string, std::less<>>;

/// There must be at least one entry.
std::string encode_table(const SortedTable& table);
/// Throws with what is wrong.
SortedTable decode_table(std::string_view file);

}  // namespace gradweave
