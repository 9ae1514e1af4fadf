#include <random>

#include "checkpoint/bundle/table.h"
#include "files.h"

namespace {

/// A folder with one checkpoint of these tensors.
fs::path save(const fs::path& folder, const std::map<std::string, gw::Tensor>& tensors, int64_t step = 1) {
  const gw::Graph g;
  for (const auto& [key, value] : tensors) variable_of(g, key, value);
  return gw::Saver(gw::Session(g), folder).save({.step = step});
}

void read_everything(const fs::path& path) {
  const gw::Checkpoint checkpoint(path);
  for (const gw::CheckpointEntry& entry : checkpoint.entries()) checkpoint.read(entry.key);
}

}  // namespace

TEST_CASE("tensors of every kind come back as they were saved") {
  const TempFolder folder;
  gw::Tensor large(gw::DType::int32, {700'001});
  for (int32_t next = 0; int32_t & element : large.values<int32_t>()) element = next++;
  const std::map<std::string, gw::Tensor> tensors{
      {"a/large", large},
      {"bool", gw::Tensor::of<bool>({2}, {true, false})},
      {"double", gw::Tensor::scalar(0.1)},
      {"empty", gw::Tensor(gw::DType::float32, {0, 3})},
      {"strings", gw::Tensor::of<std::string>({3}, {"", std::string("a\0b", 3), std::string(300, 'x')})}};
  const gw::Checkpoint checkpoint(save(folder.path(), tensors));
  for (const auto& [key, value] : tensors) {
    const gw::Tensor read = checkpoint.read(key);
    CHECK(read.dtype() == value.dtype());
    CHECK(read.shape() == value.shape());
    CHECK(to_string(read) == to_string(value));
  }
  CHECK((checkpoint.read("a/large").to_vector<int32_t>() == large.to_vector<int32_t>()));
  CHECK_THAT(error_of([&] { checkpoint.read("large:0"); }), says("did you mean 'a/large'"));
}

TEST_CASE("a checkpoint is found by its prefix, any of its files or its folder, whatever the path holds") {
  const TempFolder root;
  const fs::path folder = root / "a b [1] \"ü\" \\n*";
  const gw::Graph g;
  variable_of(g, "w", vector_of({1}));
  gw::Saver saver(gw::Session(g), folder, {.name = "mo\"del\\ é"});
  saver.save({.step = 10});
  const std::string prefix = saver.save({.step = 9}).string();
  for (const char* ending : {"", ".index", ".meta", ".data-00000-of-00001"}) {
    CHECK(gw::Checkpoint(prefix + ending).prefix() == prefix);
  }
  for (const fs::path& path : {folder, folder / "", folder / "checkpoint"})
    CHECK(gw::Checkpoint(path).prefix() == prefix);

  const fs::path before = fs::current_path();
  fs::current_path(folder);
  CHECK(gw::Checkpoint(fs::path(prefix).filename()).contains("w"));
  CHECK(gw::Saver(gw::Session(g), "").resume().value().step == 9);
  fs::current_path(before);
  CHECK_THAT(error_of([&] { gw::Checkpoint(root.path()); }), says("no checkpoint in the folder"));
  CHECK_THAT(error_of([&] { gw::Checkpoint(root / "x"); }), says("x.index' does not exist"));
}

TEST_CASE("without a usable state file, the highest step is the latest") {
  const TempFolder folder;
  for (const int64_t step : {100, 20}) save(folder.path(), {}, step);
  const CapturedWarnings warnings;
  folder.write("checkpoint", "model_checkpoint_path: \"model.ck");
  CHECK(gw::Checkpoint(folder.path()).prefix().filename() == "model.ckpt-100");
  CHECK_THAT(warnings.messages.at(0), says("is damaged"));
  folder.write("checkpoint", "\uFEFFmodel_checkpoint_path: \"C:\\\\old\\\\model.ckpt-20\"\r\n");
  CHECK(gw::Checkpoint(folder.path()).prefix().filename() == "model.ckpt-20");
  fs::remove(folder / "checkpoint");
  CHECK(gw::Checkpoint(folder.path()).prefix().filename() == "model.ckpt-100");
}

TEST_CASE("a restore that does not fit lists every mismatch and changes nothing") {
  const TempFolder folder;
  const gw::Checkpoint checkpoint(save(folder.path(), {{"good", vector_of({1})},
                                                       {"bias", gw::Tensor(gw::DType::float32, {1001})},
                                                       {"count", gw::Tensor::scalar(1.0)}}));
  const gw::Graph g;
  const auto good = variable_of(g, "good", vector_of({0}));
  variable_of(g, "bias", gw::Tensor(gw::DType::float32, {5}));
  variable_of(g, "count", gw::Tensor::scalar(1.F));
  variable_of(g, "new", vector_of({0}));
  gw::Session session(g);
  CHECK_THAT(error_of([&] { restore(session, checkpoint); }),
             says("'bias' is float32 [5] in the graph, but float32 [1001]") && says("but float64 []") &&
                 says("'new' is missing"));
  CHECK(session.value(good).item<float>() == 0);

  const CapturedWarnings warnings;
  const gw::RestoreReport report = restore(session, checkpoint, {.partial = true});
  CHECK(report.restored == Names{"good"});
  CHECK(report.skipped == Names{"bias", "count", "new"});
  CHECK_THAT(warnings.messages.at(0), says("skips 3 of 4"));
  CHECK(session.value(good).item<float>() == 1);
}

TEST_CASE("a restore takes a subset, and other names") {
  const TempFolder folder;
  const gw::Checkpoint checkpoint(save(folder.path(), {{"old/a", vector_of({1})}, {"x", vector_of({2})}}));
  const gw::Graph g;
  const auto a = variable_of(g, "new/a", vector_of({0}));
  const auto b = variable_of(g, "new/b", vector_of({0}));
  const auto head = variable_of(g, "head", vector_of({9}));
  gw::Session session(g);
  restore(session, checkpoint,
          {.variables = g.variables("new"), .rename = {{"new/", "old/"}, {"new/b", "x"}}});
  CHECK(session.value(a).item<float>() == 1);
  CHECK(session.value(b).item<float>() == 2);
  CHECK(session.value(head).item<float>() == 9);
  CHECK_THAT(error_of([&] {
               restore(session, checkpoint, {.rename = {{"old/", "new/"}}});
             }),
             says("graph's key goes first"));
}

TEST_CASE("damaged data is reported with the tensor's name, and changes nothing") {
  const TempFolder folder;
  const std::string prefix =
      save(folder.path(), {{"a", vector_of({1, 2})}, {"z", vector_of({3, 4})}}).string();
  const fs::path data = prefix + ".data-00000-of-00001";
  const gw::Graph g;
  const auto a = variable_of(g, "a", vector_of({0, 0}));
  variable_of(g, "z", vector_of({0, 0}));
  gw::Session session(g);
  const auto restore_error = [&] { return error_of([&] { restore(session, gw::Checkpoint(prefix)); }); };

  flip_byte(data, fs::file_size(data) - 1);
  CHECK_THAT(restore_error(), says("cannot read 'z'") && says("checksum"));
  fs::resize_file(data, fs::file_size(data) - 1);
  CHECK_THAT(restore_error(), says("cannot read 'z'") && says("cut short"));
  fs::remove(data);
  CHECK_THAT(restore_error(), says("No such file"));
  CHECK(session.value(a).to_vector<float>() == Floats{0, 0});
}

TEST_CASE("an index that is cut or damaged at any byte is refused") {
  const TempFolder folder;
  const fs::path index = save(folder.path(), {{"a", vector_of({1, 2})}}).string() + ".index";
  const std::string bytes = content_of(index);
  for (size_t place = 0; place < bytes.size(); ++place) {
    CAPTURE(place);
    folder.write(index, bytes.substr(0, place));
    REQUIRE_THAT(error_of([&] { read_everything(index); }), says("cannot read the checkpoint index"));
    // The footer's padding means nothing.
    if (place >= bytes.size() - 48 && place < bytes.size() - 8 && bytes[place] == 0) continue;
    flip_byte(folder.write(index, bytes), place);
    REQUIRE_THAT(error_of([&] { read_everything(index); }), says("cannot read the checkpoint index"));
  }
}

TEST_CASE("entries that lie under a good checksum get an Error, never a crash") {
  const std::string source = GENERATE("tf1_partitioned", "tf1_sharded", "dtypes");
  const TempFolder folder;
  fs::copy(fs::path(GRADWEAVE_FIXTURES) / "tensorflow" / source, folder.path());
  const gw::SortedTable original = gw::decode_table(content_of(folder / "model.ckpt.index"));
  std::mt19937 random(3);
  int refused = 0;
  for (int round = 0; round < 1000; ++round) {
    gw::SortedTable table = original;
    std::string& entry = std::next(table.begin(), static_cast<int>(random() % table.size()))->second;
    entry[random() % entry.size()] = static_cast<char>(random());
    folder.write("model.ckpt.index", gw::encode_table(table));
    refused += error_of([&] { read_everything(folder / "model.ckpt"); }) != "(no error)";
  }
  CHECK(refused > 500);
}

TEST_CASE("an entry that claims terabytes is refused before any memory is taken") {
  const TempFolder folder;
  const fs::path index = save(folder.path(), {}).string() + ".index";
  gw::SortedTable table = gw::decode_table(content_of(index));
  // float32, one dimension of 2^42, and a size of 2^44.
  table["huge"] = "\x08\x01\x12\x0a\x12\x08\x08\x80\x80\x80\x80\x80\x80\x01\x28\x80\x80\x80\x80\x80\x80\x04";
  folder.write(index, gw::encode_table(table));
  CHECK_THAT(error_of([&] { gw::Checkpoint(index).read("huge"); }), says("is cut short"));
}

TEST_CASE("variables find their keys in a checkpoint of TensorFlow 2 by name") {
  const gw::Checkpoint checkpoint(fs::path(GRADWEAVE_FIXTURES) / "tensorflow/tf2_object");
  const std::string key = "model/optimizer/_trainable_variables/1/.ATTRIBUTES/VARIABLE_VALUE";
  const gw::Graph g;
  const auto bias = variable_of(g, checkpoint.variable_names().at(key), gw::Tensor(gw::DType::float32, {8}));
  gw::Session session(g);
  restore(session, checkpoint);
  CHECK(session.value(bias).to_vector<float>()[0] == 0.030519820749759674F);
}
