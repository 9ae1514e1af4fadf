#include "checkpoint/bundle/bundle.h"
#include "checkpoint/bundle/table.h"
#include "core/arithmetic.h"
#include "core/limit_checks.h"
#include "wire/bytes.h"
#include "wire/crc32c.h"
#include "wire/messages.h"
#include "wire/tensor_proto.h"

namespace gradweave {
namespace {

constexpr int most_shards = 99'999;
constexpr int most_slices = 10'000;
constexpr int64_t chunk_bytes = 1 << 20;

/// The order-preserving code of a slice's key: the fewest n bytes that hold the number, big-endian, with the
/// top n bits set. The only negative number is -1, for a whole dimension.
void append_ordered(std::string& key, int64_t number) {
  if (number < 0) return key.push_back('\x7f');
  if (number >> 55 != 0) fail("a slice's extent of {} is out of range", number);
  int size = 1;
  while (number >> (7 * size - 1) != 0) ++size;
  const uint64_t code = number | ((uint64_t{1} << size) - 1) << (7 * size);
  for (int place = size - 1; place >= 0; --place) key += static_cast<char>(code >> (8 * place));
}

std::string slice_key(const std::string& name, const proto::TensorSliceProto& slice) {
  std::string key = '\0' + name + '\0' + '\1';
  key += slice.extent().empty() ? std::string(1, '\0')
                                : std::string{'\1', static_cast<char>(slice.extent_size())};
  for (const auto& extent : slice.extent()) {
    append_ordered(key, extent.start());
    append_ordered(key, extent.has_length() ? extent.length() : -1);
  }
  return key;
}

void check_crc(uint32_t crc, const proto::BundleEntryProto& stored, const InputFile& file) {
  if (mask_crc(crc) == stored.crc32c()) return;
  fail("its data at offset {} of '{}' is damaged: it does not match its checksum", stored.offset(),
       file.path().filename().string());
}

/// Reads into `memory` chunk by chunk, moving on by `stride` each time, and returns the checksum.
uint32_t read_numbers(const proto::BundleEntryProto& stored, const InputFile& file, char* memory,
                      int64_t stride) {
  uint32_t crc = 0;
  for (int64_t done = 0; done < stored.size(); done += chunk_bytes) {
    char* chunk = memory + done / chunk_bytes * stride;
    const size_t size = std::min(chunk_bytes, stored.size() - done);
    file.read(stored.offset() + done, chunk, size);
    crc = crc32c({chunk, size}, crc);
  }
  return crc;
}

uint32_t decode_strings(std::string_view bytes, std::span<std::string> strings) {
  ByteReader fields(bytes);
  std::vector<uint32_t> lengths(strings.size());
  for (uint32_t& length : lengths) length = fields.varint();
  uint32_t crc = crc32c({reinterpret_cast<const char*>(lengths.data()), lengths.size() * sizeof(uint32_t)});
  crc = crc32c(fields.take(sizeof(uint32_t)), crc);
  for (size_t index = 0; index < strings.size(); ++index) {
    strings[index] = fields.take(lengths[index]);
    crc = crc32c(strings[index], crc);
  }
  return crc;
}

/// Copies `part` into the box of `whole` that begins at `start`.
void paste(const Tensor& part, const std::vector<int64_t>& start, Tensor& whole) {
  const int64_t row_length = part.shape().rank() == 0 ? 1 : part.shape()[-1];
  const size_t element_bytes = size_of(part.dtype());
  for (int64_t first = 0; first < part.size(); first += row_length) {
    const int64_t place = place_in_whole(first, part.shape(), start, whole.shape());
    copy_elements(part.dtype(), static_cast<const char*>(part.data()) + first * element_bytes,
                  static_cast<char*>(whole.data()) + place * element_bytes, row_length);
  }
}

}  // namespace

int64_t place_in_whole(int64_t element, const Shape& box, const std::vector<int64_t>& corner,
                       const Shape& whole) {
  int64_t place = 0;
  for (int64_t axis = box.rank() - 1, stride = 1; axis >= 0; --axis) {
    place += (corner[axis] + element % box[axis]) * stride;
    element /= box[axis];
    stride *= whole[axis];
  }
  return place;
}

BundleReader::BundleReader(std::filesystem::path prefix) : CheckpointReader(std::move(prefix)) {
  const InputFile file(with_ending(prefix_, ".index"));
  try {
    check_limit(&Limits::record_bytes, file.size(), "its size of {} bytes", file.size());
    const SortedTable table = decode_table(file.read(0, file.size()));
    proto::BundleHeaderProto header;
    if (!table.contains("") || !parse_binary(table.at(""), header)) fail("it has no header");
    if (header.endianness() != 0) fail("it was written on a big-endian machine");
    shard_count_ = header.num_shards();
    if (shard_count_ < 1 || shard_count_ > most_shards) fail("it claims {} shards", shard_count_);

    for (const auto& [key, value] : table) {
      if (key.empty()) continue;
      proto::BundleEntryProto& stored = stored_[key];
      if (!parse_binary(value, stored)) fail("the entry '{}' cannot be parsed", key);
      const Shape shape = decode_shape(stored.shape());
      if (!shape.is_known()) fail("the entry '{}' has the shape {}", key, shape);
      if (key[0] != '\0') entries_.push_back({key, decode_dtype(stored.dtype()), shape});
    }
  } catch (const Error& error) {
    fail("cannot read the checkpoint index '{}': {}", file.path().string(), error.reason());
  }
}

const InputFile& BundleReader::shard(int number) const {
  if (number < 0 || number >= shard_count_) fail("it lies in shard {} of {}", number, shard_count_);
  const std::lock_guard lock(shards_mutex_);
  return shards_.try_emplace(number, data_file(prefix_, number, shard_count_)).first->second;
}

BundleReader::Piece BundleReader::locate(const std::string& key, DType dtype, std::vector<int64_t> start,
                                         Shape shape) const {
  const auto entry = stored_.find(key);
  if (entry == stored_.end()) fail("its slice at {} is missing", list_text(start));
  const proto::BundleEntryProto& stored = entry->second;
  // A string takes at least the byte of its length.
  const bool fits = dtype == DType::string ? stored.size() >= shape.size()
                                           : stored.size() == checked_product(shape.size(), size_of(dtype));
  if (!fits || stored.offset() < 0) {
    fail("{} bytes at offset {} are not {} {}", stored.size(), stored.offset(), dtype, shape);
  }
  const InputFile& file = shard(stored.shard_id());
  if (static_cast<uint64_t>(stored.offset()) + stored.size() > file.size()) {
    fail("'{}' is cut short: it has {} bytes, but the data takes {} from offset {}",
         file.path().filename().string(), file.size(), stored.size(), stored.offset());
  }
  return {&stored, &file, std::move(start), std::move(shape)};
}

BundleReader::Piece BundleReader::locate_slice(const CheckpointEntry& entry,
                                               const proto::TensorSliceProto& slice) const {
  if (slice.extent_size() != entry.shape.rank()) fail("a slice has {} dimensions", slice.extent_size());
  std::vector<int64_t> start;
  std::vector<int64_t> dims;
  for (const auto& extent : slice.extent()) {
    const int64_t whole = entry.shape[std::ssize(start)];
    start.push_back(extent.start());
    dims.push_back(extent.has_length() ? extent.length() : whole);
    if (start.back() < 0 || dims.back() < 0 || start.back() > whole - dims.back()) {
      fail("a slice lies outside the shape {}", entry.shape);
    }
  }
  return locate(slice_key(entry.key, slice), entry.dtype, std::move(start), Shape(std::move(dims)));
}

std::vector<BundleReader::Piece> BundleReader::pieces_of(const CheckpointEntry& entry) const {
  if (size_of(entry.dtype) == 0) fail("gradweave cannot hold its type, {}", entry.dtype);
  const auto& slices = stored_.at(entry.key).slices();
  if (slices.empty())
    return {locate(entry.key, entry.dtype, std::vector<int64_t>(entry.shape.rank()), entry.shape)};
  if (slices.size() > most_slices) fail("it has {} slices, and the limit is {}", slices.size(), most_slices);

  const auto overlap = [](const Piece& a, const Piece& b) {
    for (int axis = 0; axis < a.shape.rank(); ++axis) {
      const int64_t end = std::min(a.start[axis] + a.shape[axis], b.start[axis] + b.shape[axis]);
      if (end <= std::max(a.start[axis], b.start[axis])) return false;
    }
    return true;
  };
  std::vector<Piece> pieces;
  int64_t covered = 0;
  for (const proto::TensorSliceProto& slice : slices) {
    const Piece piece = locate_slice(entry, slice);
    if (std::ranges::any_of(pieces, [&](const Piece& other) { return overlap(piece, other); })) {
      fail("its slices overlap");
    }
    covered += piece.shape.size();
    pieces.push_back(piece);
  }
  if (covered != entry.shape.size()) fail("its slices hold {} of {} elements", covered, entry.shape.size());
  return pieces;
}

void BundleReader::read_piece(const Piece& piece, Tensor& into) {
  const proto::BundleEntryProto& stored = *piece.stored;
  const uint32_t crc =
      into.dtype() == DType::string
          ? decode_strings(piece.file->read(stored.offset(), stored.size()), into.values<std::string>())
          : read_numbers(stored, *piece.file, static_cast<char*>(into.data()), chunk_bytes);
  normalize_bools(into);
  check_crc(crc, stored, *piece.file);
}

template <class Action>
auto BundleReader::naming(const CheckpointEntry& entry, const Action& action) const {
  try {
    return action();
  } catch (const Error& error) {
    fail("cannot read '{}' from the checkpoint '{}': {}", entry.key, prefix_.string(), error.reason());
  }
}

Tensor BundleReader::read(const CheckpointEntry& entry) const {
  Tensor tensor = naming(entry, [&] {
    // The files must hold what the entry claims before any memory is spent on it.
    pieces_of(entry);
    return Tensor::uninitialized(entry.dtype, entry.shape);
  });
  read(entry, tensor);
  return tensor;
}

void BundleReader::read(const CheckpointEntry& entry, Tensor& into) const {
  naming(entry, [&] {
    for (const Piece& piece : pieces_of(entry)) {
      const bool is_whole = piece.shape == entry.shape;
      Tensor part = is_whole ? into : Tensor::uninitialized(entry.dtype, piece.shape);
      read_piece(piece, part);
      if (!is_whole) paste(part, piece.start, into);
    }
  });
}

void BundleReader::verify(const CheckpointEntry& entry) const {
  if (entry.dtype == DType::string) {
    read(entry);
    return;
  }
  naming(entry, [&] {
    for (const Piece& piece : pieces_of(entry)) {
      std::string chunk(std::min(chunk_bytes, piece.stored->size()), '\0');
      check_crc(read_numbers(*piece.stored, *piece.file, chunk.data(), 0), *piece.stored, *piece.file);
    }
  });
}

}  // namespace gradweave
