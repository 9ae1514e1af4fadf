#include <gradweave/data.h>
#include <zlib.h>

#include "testing.h"

namespace {

using namespace std::string_literals;

std::string idx(char type, const std::vector<uint32_t>& dims, const std::string& elements) {
  std::string bytes{0, 0, type, static_cast<char>(dims.size())};
  for (const uint32_t dim : dims) {
    for (int shift = 24; shift >= 0; shift -= 8) bytes += static_cast<char>(dim >> shift);
  }
  return bytes + elements;
}

std::string gzip(std::string bytes) {
  z_stream stream{};
  deflateInit2(&stream, Z_DEFAULT_COMPRESSION, Z_DEFLATED, MAX_WBITS + 16, 8, Z_DEFAULT_STRATEGY);
  std::string packed(deflateBound(&stream, bytes.size()), '\0');
  stream.next_in = reinterpret_cast<Bytef*>(bytes.data());
  stream.avail_in = bytes.size();
  stream.next_out = reinterpret_cast<Bytef*>(packed.data());
  stream.avail_out = packed.size();
  deflate(&stream, Z_FINISH);
  packed.resize(stream.total_out);
  deflateEnd(&stream);
  return packed;
}

const std::string three_images = idx(8, {3, 1, 2}, "\x00\x33\x66\x99\xCC\xFF"s);
const std::string three_labels = idx(8, {3}, "\x00\x2E\x01"s);

void write_set(const TempFolder& folder, const std::string& prefix) {
  for (const std::string part : {"train", "t10k"}) {
    folder.write(prefix + part + "-images-idx3-ubyte", three_images);
    folder.write(prefix + part + "-labels-idx1-ubyte", three_labels);
  }
}

}  // namespace

TEST_CASE("the IDX header decides type and shape, and content decides whether a file is packed") {
  const TempFolder folder;
  const std::string shorts = idx(0x0B, {1, 2}, "\x01\x02\xFF\xFE");
  const std::string content = GENERATE_COPY(as<std::string>(), shorts, gzip(shorts),
                                            gzip(shorts.substr(0, 5)) + gzip(shorts.substr(5)));
  for (const char* name : {"a.gz", "a"}) {
    const gw::Tensor read = gw::read_idx(folder.write(name, content));
    CHECK(read.dtype() == gw::DType::int16);
    CHECK(read.shape() == gw::Shape{1, 2});
    CHECK(read.to_vector<int>() == std::vector{258, -2});
  }
  CHECK(gw::read_idx(folder.write("real", idx(0x0D, {}, "\x3F\xC0\x00\x00"s))).item<float>() == 1.5F);
}

TEST_CASE("a file that is not what it should be is named for what it is") {
  const TempFolder folder;
  const auto problem = [&](const std::string& bytes) {
    return error_of([&] { gw::read_idx(folder.write("data.gz", bytes)); });
  };
  CHECK_THAT(problem("\n<!DOCTYPE html><html>404"), says("data.gz' is not an IDX file: it is a web page"));
  CHECK_THAT(problem(gzip("<HTML>")), says("is a web page"));
  CHECK_THAT(problem("version https://git-lfs.github.com/spec/v1"), says("Git LFS"));
  CHECK_THAT(problem(""), says("it is empty"));
  CHECK_THAT(problem(three_images + "x"), says("more than its header announces"));
  CHECK_THAT(problem(idx(8, {4000000000, 1000}, "")), says("is cut short"));
  CHECK_THAT(problem(gzip(idx(8, {4000000000, 1000}, ""))), says("is cut short"));
  CHECK_THAT(problem(idx(8, {0, 4000000000, 4000000000, 4000000000}, "")), says("impossible shape"));
  CHECK_THAT(error_of([&] { gw::read_idx(folder / "none"); }), says("No such file"));

  std::string flipped = gzip(three_images);
  flipped[flipped.size() - 6] ^= 1;
  CHECK_THAT(problem(flipped), says("is damaged"));
  for (const std::string& whole : {three_images, gzip(three_images)}) {
    for (size_t size = 3; size < whole.size(); ++size)
      CHECK_THAT(problem(whole.substr(0, size)), says("is cut short"));
  }
}

TEST_CASE("a .npy file comes back as it was written, and damage to it is an error or harmless") {
  const TempFolder folder;
  gw::write_npy(folder / "a.npy", gw::Tensor::of<double>({2, 1}, {1.5, -2}));
  const gw::Tensor read = gw::read_npy(folder / "a.npy");
  CHECK(read.shape() == gw::Shape{2, 1});
  CHECK(read.to_vector<double>() == std::vector{1.5, -2.0});

  std::ifstream file(folder / "a.npy", std::ios::binary);
  const std::string whole(std::istreambuf_iterator<char>(file), {});
  for (size_t size = 0; size < whole.size(); ++size) {
    CHECK_THAT(error_of([&] { gw::read_npy(folder.write("b.npy", whole.substr(0, size))); }), says("b.npy"));
    for (const char letter : {'9', '\'', '-', '\xFF'}) {
      std::string changed = whole;
      changed[size] = letter;
      CHECK_THAT(error_of([&] { gw::read_npy(folder.write("b.npy", changed)); }),
                 says("b.npy") || says("(no error)"));
    }
  }
}

TEST_CASE("text becomes UTF-8 from every usual encoding") {
  const TempFolder folder;
  const auto text = [&](const std::string& bytes) { return gw::read_text(folder.write("a.txt", bytes)); };
  CHECK(text("\xEF\xBB\xBFé€🐈") == "é€🐈");
  CHECK(text(gzip("\xE9 \x80 é")) == "é € é");
  CHECK(text("\xFF\xFE\xE9\x00\x3D\xD8\x08\xDC"s) == "é🐈");
  CHECK(text("\xFE\xFF\x00\xE9\xD8\x3D"s) == "é\uFFFD");
  CHECK(text("").empty());
  CHECK(text("<html>") == "<html>");
  CHECK_THAT(error_of([&] { text("%PDF-1.4"); }), says("it is a PDF file"));
}

TEST_CASE("an image set takes its sizes and classes from the files") {
  const TempFolder folder;
  write_set(folder, "");
  const gw::ImageSet set = gw::read_images(folder.path());
  CHECK(set.image_shape == gw::Shape{1, 2, 1});
  CHECK(set.classes == 47);
  CHECK(set.train.column("images").shape() == gw::Shape{3, 1, 2, 1});
  CHECK(set.train.column("images").to_vector<float>()[1] == Approx(0.2));
  CHECK(set.train.column("images").to_vector<float>()[5] == 1);
  CHECK(set.test.column("labels").dtype() == gw::DType::uint8);

  const gw::ImageSet flat = gw::read_images(folder.path(), {.flatten = true, .one_hot = true});
  CHECK(flat.test.column("images").shape() == gw::Shape{3, 2});
  CHECK(flat.test.column("labels").shape() == gw::Shape{3, 47});
  CHECK(flat.test.column("labels").to_vector<float>()[47 + 46] == 1);
}

TEST_CASE("images with their channels first are not misread") {
  const TempFolder folder;
  write_set(folder, "");
  const auto shape_for = [&](uint32_t channels) {
    const std::string images = idx(8, {3, channels, 2, 5}, std::string(30 * channels, 'x'));
    for (const std::string part : {"train", "t10k"}) folder.write(part + "-images-idx3-ubyte", images);
    return gw::read_images(folder.path()).image_shape;
  };
  CHECK(shape_for(1) == gw::Shape{2, 5, 1});
  CHECK_THAT(error_of([&] { shape_for(3); }), says("the channels come last"));
}

TEST_CASE("only the pixels of a CSV file become images") {
  const TempFolder folder;
  const auto read = [&](std::string text, const std::string& row) {
    for (int count = 0; count < 6; ++count) text += row;
    return gw::read_images(folder.write("set.csv", text)).test.column("images").to_vector<float>();
  };
  const CapturedWarnings warnings;
  CHECK(read("Unnamed: 0,id,pixel0,pixel1,Label,remark\n", "7,1000,0,255,3,fine\n") ==
        std::vector<float>{0, 1});
  CHECK_THAT(warnings.messages.at(0), says("'Unnamed: 0', 'id', 'remark'"));
  CHECK(read("", "3,0,1\n") == std::vector<float>{0, 1});
  CHECK(read("", "3,0,256\n") == std::vector<float>{0, 256});
  CHECK_THAT(warnings.messages.at(1), says("reach 256, but are not scaled"));
  CHECK_THAT(error_of([&] { read("", "0,255,3\n"); }), says("the labels must be the first column"));
}

TEST_CASE("IDX files are found however they were downloaded") {
  const TempFolder folder;
  SECTION("torchvision's folders, packed beside unpacked") {
    write_set(folder, "MNIST/raw/");
    folder.write("MNIST/raw/train-images-idx3-ubyte.gz", gzip(three_images));
    folder.write("MNIST/raw/._train-images-idx3-ubyte", "junk");
  }
  SECTION("dots, capitals, a prefix, a folder named like its file, and QMNIST's labels") {
    folder.write("TRAIN-IMAGES.IDX3-UBYTE", three_images);
    folder.write("train-labels-idx1-ubyte/train-labels-idx1-ubyte", three_labels);
    folder.write("qmnist-test-images-idx3-ubyte.gz", three_images);
    folder.write("qmnist-test-labels-idx2-int.gz", idx(8, {3, 2}, "\x00\x07\x2E\x07\x01\x07"s));
  }
  CHECK(gw::read_images(folder.path()).test.column("labels").to_vector<int>() == std::vector{0, 46, 1});
}

TEST_CASE("an image set that is missing, ambiguous or inconsistent is an error") {
  const TempFolder folder;
  const auto problem = [&] { return error_of([&] { gw::read_images(folder.path()); }); };
  folder.write("inner/notes.txt", "");
  CHECK_THAT(problem(), says("train-images-idx3-ubyte") && says((folder / "inner").string()));
  write_set(folder, "MNIST/");
  write_set(folder, "FashionMNIST/");
  CHECK_THAT(problem(), says("several sets") && says("FashionMNIST/train-images"));

  write_set(folder, "");
  folder.write("t10k-labels-idx1-ubyte", idx(8, {2}, "\x01\x01"));
  CHECK_THAT(problem(), says("the test set has 3 images, but labels of shape [2]"));
  folder.write("t10k-labels-idx1-ubyte", idx(9, {3}, "\x01\xFF\x01"));
  CHECK_THAT(problem(), says("label 1 is -1"));
  folder.write("t10k-labels-idx1-ubyte", idx(8, {3, 2}, "\0\1\1\0\0\1"s));
  CHECK_THAT(problem(), says("labels are one-hot"));
  write_set(folder, "");
  folder.write("t10k-images-idx3-ubyte", idx(8, {3, 2, 1}, "abcdef"));
  CHECK_THAT(problem(), says("are [1, 2, 1], but the test images are [2, 1, 1]"));
  CHECK_THAT(error_of([&] { gw::read_images(folder.write("test.csv", "p0,p1\n1,2\n")); }),
             says("no column 'label'"));
}
