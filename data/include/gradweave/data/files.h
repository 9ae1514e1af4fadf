// Arrays and text in files. Every reader unpacks gzip, which it tells by content and not by name.
#pragma once

#include <gradweave/core/tensor.h>

#include <filesystem>
#include <map>

namespace gradweave {

/// MNIST's format, with any of its element types and any rank.
Tensor read_idx(const std::filesystem::path& path);

/// NumPy's format: numbers, bool or strings, in either byte order, and in C or Fortran order.
Tensor read_npy(const std::filesystem::path& path);
/// Replaces the file atomically. NumPy has no bfloat16, so that is written as float32.
void write_npy(const std::filesystem::path& path, const Tensor& tensor);

/// The arrays of `numpy.savez` or `numpy.savez_compressed`, by name.
std::map<std::string, Tensor> read_npz(const std::filesystem::path& path);

/// The file as valid UTF-8, without a byte-order mark. UTF-16 is converted, and bytes that are not UTF-8 are
/// taken for Windows-1252. Line ends stay as they are.
std::string read_text(const std::filesystem::path& path);

}  // namespace gradweave
