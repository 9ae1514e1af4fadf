// Folders of pictures as data sets. tests/onnx/test_pictures.py checks the decoders against Pillow.
#include <gradweave/data.h>
#include <png.h>

#include <cmath>
#include <future>
#include <thread>

#include "testing.h"

namespace {

namespace fs = std::filesystem;
using Greys = std::vector<int>;
using Texts = std::vector<std::string>;

std::string grey_png(int grey, png_uint_32 height = 2, png_uint_32 width = 3) {
  png_image image{.version = PNG_IMAGE_VERSION, .width = width, .height = height, .format = PNG_FORMAT_GRAY};
  const std::vector<uint8_t> pixels(height * width, grey);
  png_alloc_size_t size = PNG_IMAGE_PNG_SIZE_MAX(image);
  std::string file(size, '\0');
  REQUIRE(png_image_write_to_memory(&image, file.data(), &size, 0, pixels.data(), 0, nullptr) != 0);
  return file.substr(0, size);
}

/// The first value of each image.
Greys greys_of(const gw::Tensor& images) {
  Greys greys;
  for (int64_t row = 0; row < images.shape()[0]; ++row)
    greys.push_back(static_cast<int>(std::lround(255 * images.rows(row, row + 1).to_vector<float>()[0])));
  return greys;
}

}  // namespace

TEST_CASE("a folder's pictures are found by content, in the order of their names, and beside litter") {
  const TempFolder folder;
  folder.write("dog/b.JPG", grey_png(4));
  folder.write("dog/a", grey_png(3));
  folder.write("cat/young/z.png", grey_png(2));
  folder.write("cat/é [1].png", grey_png(1));
  for (const char* litter :
       {".git/a.png", "__MACOSX/cat/a.png", "cat/._a.png", "cat/.DS_Store", "dog/Thumbs.db", "README"})
    folder.write(litter, "litter");
  const CapturedWarnings warnings;
  const gw::PictureSet set = gw::read_picture_folder(folder.path());
  CHECK(warnings.messages.empty());
  CHECK(set.classes == Texts{"cat", "dog"});
  CHECK(set.image_shape == gw::Shape{2, 3, 3});
  CHECK(set.files.at(3) == folder / "dog/b.JPG");
  CHECK(greys_of(set.data.column("images")) == Greys{2, 1, 3, 4});
  CHECK(set.data.column("labels").to_vector<int>() == Greys{0, 0, 1, 1});

  folder.write("loose.png", grey_png(9));
  folder.write("dog/notes.txt", "BMW");
  fs::create_directory_symlink(folder.path(), folder / "dog/up");
  fs::create_directory(folder / "bird");
  const gw::PictureSet again = gw::read_picture_folder(folder.path());
  CHECK(again.data.column("labels").to_vector<int>() == Greys{1, 1, 2, 2});
  REQUIRE(warnings.messages.size() == 4);
  for (size_t index = 0; const char* name : {"loose.png", "dog/up", "notes.txt", "bird"})
    CHECK_THAT(warnings.messages[index++], says(name));

  const gw::PictureSet chosen = gw::read_picture_folder(folder.path(), {.classes = {"fish", "dog"}});
  CHECK(chosen.data.column("labels").to_vector<int>() == Greys{1, 1});
  CHECK_THAT(warnings.messages.back(), says("no pictures of the classes 'fish'"));
}

TEST_CASE("a broken picture is named, and may be skipped") {
  const TempFolder folder;
  folder.write("a/1.png", grey_png(1));
  folder.write("a/3.png", grey_png(3));
  std::string flipped = grey_png(2);
  flipped[flipped.size() - 22] ^= 1;
  const auto [content, problem] =
      GENERATE_COPY(table<std::string, std::string>({{"", "it is empty"},
                                                     {"<html>", "it is a web page"},
                                                     {grey_png(2).substr(0, 45), "cut short"},
                                                     {flipped, "is damaged"},
                                                     {grey_png(2, 3, 3), "more than max_pixels"}}));
  folder.write("a/2.png", content);
  const gw::Dataset data = gw::read_picture_folder(folder.path(), {.max_pixels = 8}).data;
  CHECK_THAT(error_of([&] { data.batches().next_batch(); }),
             says("a/2.png") && says(problem) && says("skip_broken"));

  const CapturedWarnings warnings;
  const gw::PictureSet rest = gw::read_picture_folder(folder.path(), {.max_pixels = 8, .skip_broken = true});
  CHECK(greys_of(rest.data.column("images")) == Greys{1, 3});
  CHECK(rest.files == std::vector{folder / "a/1.png", folder / "a/3.png"});
  REQUIRE(warnings.messages.size() == 1);
  CHECK_THAT(warnings.messages[0], says("a/2.png") && says(problem));
}

TEST_CASE("what is no folder of classes is refused, with the remedy") {
  const TempFolder folder;
  const auto problem = [&](const fs::path& path, const gw::PictureOptions& options = {}) {
    return error_of([&] { gw::read_picture_folder(folder / path, options).data.column("images"); });
  };
  folder.write("set/train/a/1.png", grey_png(1));
  folder.write("set/train/a/2.png", grey_png(1, 5, 4));
  folder.write("set/Test/a/1.png", "no picture");
  CHECK_THAT(problem("nowhere"), says("cannot list the folder"));
  CHECK_THAT(problem("set"), says("look like parts of a set"));
  CHECK_THAT(problem("set/train/a"), says("has no subfolders"));
  CHECK_THAT(problem("set/train"), says("2.png' has 5 x 4 pixels") && says("give a height and a width"));
  CHECK_THAT(problem("set/train", {.height = 4}), says("both a height and a width"));
  CHECK_THAT(problem("set/train", {.channels = 2}), says("1, 3 or 4 channels"));
  CHECK_THAT(problem("set/train", {.classes = {"a", "a"}}), says("named twice"));
  CHECK_THAT(problem("set/train", {.classes = {"b"}}), says("has no pictures"));
  CHECK_THAT(problem("set/Test", {.skip_broken = true}), says("none of the 1 pictures can be read"));
}

TEST_CASE("pictures stream, and neither threads nor the cache change a batch") {
  const TempFolder folder;
  for (int grey = 10; grey < 50; ++grey)
    folder.write(std::to_string(grey % 3) + '/' + std::to_string(grey) + ".png", grey_png(grey, grey, 7));
  const auto open = [&](int64_t cache_bytes, int threads) {
    return gw::read_picture_folder(folder.path(),
                                   {.height = 4, .width = 5, .cache_bytes = cache_bytes, .threads = threads})
        .data;
  };
  const auto two_epochs = [](const gw::Dataset& data) {
    std::vector<float> values;
    auto batches = data.batches({.size = 7, .from = gw::DataPlace{}});
    while (batches.place().epoch < 2) {
      const auto [images, labels] = batches.next_batch();
      std::ranges::copy(images.values<float>(), std::back_inserter(values));
      for (int row = 0; const int grey : greys_of(images)) CHECK(labels.values<int32_t>()[row++] == grey % 3);
    }
    return values;
  };
  const gw::Dataset streamed = open(0, 1), partly_kept = open(5000, 3), kept = open(1 << 20, 4);
  const std::vector<float> expected = two_epochs(streamed);
  CHECK(two_epochs(partly_kept) == expected);
  CHECK(two_epochs(kept) == expected);

  for (const char* name : {"0", "1", "2"}) fs::remove_all(folder / name);
  CHECK(two_epochs(kept) == expected);
  for (const gw::Dataset& data : {streamed, partly_kept})
    CHECK_THAT(error_of([&] { data.column("images"); }), says("cannot read"));
}

TEST_CASE("what is derived from pictures is read ahead on another thread, unasked") {
  const TempFolder folder;
  for (int grey = 0; grey < 10; ++grey) folder.write("a/" + std::to_string(grey) + ".png", grey_png(grey));
  const gw::Dataset data =
      gw::read_picture_folder(folder.path()).data.split(0.2).kept.rows(0, 6).one_hot("labels", 2);
  std::promise<std::thread::id> second_reader;
  int reads = 0;
  const auto note = [&](gw::Batch&, gw::Random&) {
    if (++reads == 2) second_reader.set_value(std::this_thread::get_id());
  };
  auto batches = data.map(note).select({"images", "labels"}).batches({.size = 2});
  batches.next_batch();
  std::future<std::thread::id> reader = second_reader.get_future();
  REQUIRE(reader.wait_for(std::chrono::minutes(1)) == std::future_status::ready);
  CHECK(reader.get() != std::this_thread::get_id());
}

TEST_CASE("pictures find their masks by name") {
  const TempFolder folder;
  const fs::path masks = GENERATE("masks", "pictures/masks");
  const auto read = [&](const gw::PictureOptions& options = {}) {
    return gw::read_pictures_with_masks(folder / "pictures/", folder / masks, options);
  };
  folder.write("pictures/a.jpg", grey_png(10));
  folder.write("pictures/town/a.1.jpg", grey_png(20));
  folder.write(masks / "a.png", grey_png(255));
  folder.write(masks / "town/a.1_mask.png", grey_png(0));
  CHECK(greys_of(read().data.column("images")) == Greys{10, 20});
  const gw::Tensor classes = read({.height = 1, .width = 2, .mask_values = {0, 255}}).data.column("masks");
  CHECK(classes.shape() == gw::Shape{2, 1, 2});
  CHECK(classes.to_vector<int>() == Greys{1, 1, 0, 0});
  CHECK_THAT(error_of([&] {
               read({.mask_values = {0, 1}}).data.column("masks");
             }),
             says("a.png': it holds 255, which mask_values does not list"));

  folder.write("pictures/b.jpg", grey_png(30));
  CHECK_THAT(error_of([&] { read(); }), says("has no mask for") && says("b.jpg"));
  const CapturedWarnings warnings;
  CHECK(read({.skip_broken = true}).data.size() == 2);
  CHECK(warnings.messages.size() == 1);
  folder.write(masks / "b.png", grey_png(1, 3, 2));
  CHECK_THAT(error_of([&] { read({.height = 4, .width = 4}).data.column("masks"); }),
             says("b.png' has 3 x 2 pixels"));
  folder.write(masks / "b_mask.png", grey_png(1));
  CHECK_THAT(error_of([&] { read(); }), says("has several masks"));
}
