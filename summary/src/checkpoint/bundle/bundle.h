// A tensor bundle is `<prefix>.index`, a table from keys to BundleEntryProtos, and data files that hold the
// tensors' bytes. The empty key has the header. Strings lie as
//
//     varint lengths | u32 masked CRC of the lengths as u32s | all the text
//
// and their entry's checksum too takes the lengths as u32s.
#pragma once

#include <gradweave/proto/bundle.pb.h>
#include <gradweave/summary/checkpoint.h>

#include <mutex>

#include "checkpoint/reader.h"
#include "core/file.h"

namespace gradweave {

/// `prefix` and then `ending`, with no separator.
inline std::filesystem::path with_ending(std::filesystem::path prefix, std::string_view ending) {
  return prefix += ending;
}
std::filesystem::path data_file(const std::filesystem::path& prefix, int shard, int shard_count);

/// Streams the tensors from where they lie. Whenever it stops, the prefix names a whole bundle or none.
void write_bundle(const std::filesystem::path& prefix, const std::map<std::string, Tensor>& tensors);

/// The place in a tensor of shape `whole` of one element of the box that begins at `corner`.
int64_t place_in_whole(int64_t element, const Shape& box, const std::vector<int64_t>& corner,
                       const Shape& whole);

class BundleReader : public detail::CheckpointReader {
 public:
  explicit BundleReader(std::filesystem::path prefix);

  int shard_count() const { return shard_count_; }
  Tensor read(const CheckpointEntry& entry) const override;
  void read(const CheckpointEntry& entry, Tensor& into) const override;
  void verify(const CheckpointEntry& entry) const override;

 private:
  /// Stored bytes, and the box that they fill in the whole tensor.
  struct Piece {
    const proto::BundleEntryProto* stored;
    const InputFile* file;
    std::vector<int64_t> start;
    Shape shape;
  };

  const InputFile& shard(int number) const;
  /// Checks that they lie inside their files and fill the tensor exactly.
  std::vector<Piece> pieces_of(const CheckpointEntry& entry) const;
  Piece locate(const std::string& key, DType dtype, std::vector<int64_t> start, Shape shape) const;
  Piece locate_slice(const CheckpointEntry& entry, const proto::TensorSliceProto& slice) const;
  static void read_piece(const Piece& piece, Tensor& into);
  template <class Action>
  auto naming(const CheckpointEntry& entry, const Action& action) const;

  int shard_count_ = 0;
  std::map<std::string, proto::BundleEntryProto> stored_;

  mutable std::mutex shards_mutex_;
  mutable std::map<int, InputFile> shards_;
};

}  // namespace gradweave
