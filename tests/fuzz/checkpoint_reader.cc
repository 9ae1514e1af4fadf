// One input holds a whole checkpoint: a byte each for the size of the state file and a quarter of the size of
// the data, then these two, and then the index.
#include <gradweave/ops.h>
#include <gradweave/proto/bundle.pb.h>
#include <gradweave/summary.h>

#include "checkpoint/bundle/table.h"
#include "mutations.h"
#include "wire/crc32c.h"
#include "wire/tensor_proto.h"

namespace fuzz {
namespace {

using namespace std::string_literals;
namespace fs = std::filesystem;

struct Parts {
  explicit Parts(std::string_view bytes) {
    const auto take = [&](size_t count) {
      std::string taken(bytes.substr(0, count));
      bytes.remove_prefix(taken.size());
      return taken;
    };
    const auto take_size = [&] { return size_t{static_cast<uint8_t>(take(1)[0])}; };
    const size_t state_size = take_size(), data_size = 4 * take_size();
    state = take(state_size);
    data = take(data_size);
    index = bytes;
  }

  std::string joined() {
    data.resize((data.size() + 3) / 4 * 4);
    return std::string{static_cast<char>(state.size()), static_cast<char>(data.size() / 4)} + state + data +
           index;
  }

  std::string state, data, index;
};

gw::Session model() {
  const gw::Graph g;
  gw::variable(g, "layer/weights", {2, 3}, gw::init::normal(1));
  gw::variable(g, "step", {}, gw::init::zeros(), {.dtype = gw::DType::int64});
  return gw::Session(g, {.threads = 1});
}

/// Adds a variable [2, 3] that is stored row by row, as only TensorFlow writes them.
void add_partitioned(gw::SortedTable& table) {
  gw::proto::BundleEntryProto whole;
  whole.set_dtype(gw::proto::DT_FLOAT);
  gw::proto::BundleEntryProto part = whole;
  gw::encode_shape({2, 3}, *whole.mutable_shape());
  gw::encode_shape({1, 3}, *part.mutable_shape());
  part.set_size(12);
  part.set_crc32c(gw::mask_crc(0));
  for (const int row : {0, 1}) {
    gw::proto::TensorSliceProto& slice = *whole.add_slices();
    slice.add_extent()->set_start(row);
    slice.mutable_extent(0)->set_length(1);
    slice.add_extent();
    table["\0parts\0\1\1\2"s + static_cast<char>(0x80 + row) + "\x81\x80\x7F"] = part.SerializeAsString();
  }
  table["parts"] = whole.SerializeAsString();
}

Files checkpoint_seeds() {
  const fs::path folder = scratch_path("seed");
  gw::Saver(model(), folder, {.name = "m", .write_graph = false})
      .save({.step = 1,
             .numbers = {{"epoch", 2}},
             .tensors = {{"words", gw::Tensor::of<std::string>({3}, {"a", "", "bcd"})},
                         {"flags", gw::Tensor(gw::DType::boolean, {2})},
                         {"halves", gw::Tensor(gw::DType::float16, {0, 2})}}});
  Parts parts("");
  parts.state = content_of(folder / "checkpoint");
  parts.data = content_of(folder / "m-1.data-00000-of-00001");
  parts.index = content_of(folder / "m-1.index");
  Files files{parts.joined()};

  gw::SortedTable table = gw::decode_table(parts.index);
  add_partitioned(table);
  parts.index = gw::encode_table(table);
  files.push_back(parts.joined());
  return files;
}

void read_checkpoint(std::string_view bytes) {
  const Parts parts(bytes);
  const fs::path folder = scratch_path("checkpoints");
  fs::create_directory(folder);
  scratch_file("checkpoints/checkpoint", parts.state);
  scratch_file("checkpoints/m-1.data-00000-of-00001", parts.data);
  scratch_file("checkpoints/m-1.index", parts.index);

  const gw::Checkpoint checkpoint(folder);
  gw::Session session = model();
  succeeds([&] { checkpoint.variable_names(); });
  succeeds([&] { gw::restore(session, checkpoint, {.partial = true}); });
  succeeds([&] { gw::Saver(session, folder, {.name = "m"}).resume(); });
  for (const gw::CheckpointEntry& entry : checkpoint.entries()) {
    const gw::Tensor tensor = checkpoint.read(entry.key);
    require(tensor.dtype() == entry.dtype && tensor.shape() == entry.shape, "a tensor is as it is listed");
    use(tensor);
  }
}

std::optional<std::string> mutate_checkpoint(std::string_view bytes, Random& random) {
  Parts parts(bytes);
  gw::SortedTable table;
  if (!succeeds([&] { table = gw::decode_table(parts.index); }) || table.empty()) return std::nullopt;
  auto& [key, value] = *std::next(table.begin(), below(table.size(), random));
  if (random() % 8 == 0) {
    std::string twin = random() % 2 == 0 ? key : "_CHECKPOINTABLE_OBJECT_GRAPH";
    if (twin == key) mutate_bytes(twin, random);
    table[twin] = value;
  } else {
    gw::proto::BundleHeaderProto header;
    gw::proto::BundleEntryProto entry;
    google::protobuf::Message& message =
        key.empty() ? static_cast<google::protobuf::Message&>(header) : entry;
    if (!message.ParseFromString(value)) return std::nullopt;
    mutate_message(message, random);
    value = message.SerializeAsString();
  }
  parts.index = gw::encode_table(table);
  return parts.joined();
}

}  // namespace

const Reader checkpoint_reader{"checkpoint", checkpoint_seeds, read_checkpoint, mutate_checkpoint};

}  // namespace fuzz
