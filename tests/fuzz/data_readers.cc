// IDX, NumPy and CSV files.
#include <gradweave/data.h>
#include <zlib.h>

#include "readers.h"

namespace fuzz {
namespace {

using namespace std::string_literals;
using gw::DType;

/// `window_bits` is zlib's way to choose between gzip and bare deflate.
std::string packed(std::string bytes, int window_bits = MAX_WBITS + 16) {
  z_stream stream{};
  deflateInit2(&stream, Z_BEST_COMPRESSION, Z_DEFLATED, window_bits, 8, Z_DEFAULT_STRATEGY);
  std::string result(deflateBound(&stream, bytes.size()), '\0');
  stream.next_in = reinterpret_cast<Bytef*>(bytes.data());
  stream.avail_in = bytes.size();
  stream.next_out = reinterpret_cast<Bytef*>(result.data());
  stream.avail_out = result.size();
  deflate(&stream, Z_FINISH);
  result.resize(stream.total_out);
  deflateEnd(&stream);
  return result;
}

void use_as_images(const std::filesystem::path& path) {
  succeeds([&] {
    const gw::ImageSet set = gw::read_images(path, {.one_hot = true});
    for (const gw::Tensor& column : set.train.batches({.size = 2}).next_batch()) use(column);
  });
}

Files idx_seeds() {
  const std::string images = "\0\0\x08\3\0\0\0\2\0\0\0\3\0\0\0\2"s + "abcdefghijkl";
  return {images, packed(images), packed(images.substr(0, 20)) + packed(images.substr(20)),
          "\0\0\x0E\1\0\0\0\1"s + "12345678", "\0\0\x0B\0"s + "12"};
}

void read_idx(std::string_view bytes) { use(gw::read_idx(scratch_file("idx", bytes))); }

std::string npy(const gw::Tensor& tensor) {
  gw::write_npy(scratch_path("seed.npy"), tensor);
  return content_of(scratch_path("seed.npy"));
}

std::string replaced(std::string text, std::string_view old, std::string_view with) {
  return text.replace(text.find(old), old.size(), with);
}

/// A zip archive. With `wide`, the sizes stand in Zip64's records.
std::string npz(const std::map<std::string, gw::Tensor>& arrays, bool deflated, bool wide) {
  const auto numbers = [](int width, std::initializer_list<uint64_t> values) {
    std::string bytes;
    for (const uint64_t value : values) bytes.append(reinterpret_cast<const char*>(&value), width);
    return bytes;
  };
  std::string file, directory;
  for (const auto& [key, tensor] : arrays) {
    const std::string name = key + ".npy", content = npy(tensor);
    const std::string stored = deflated ? packed(content, -MAX_WBITS) : content;
    const std::string extra = wide ? numbers(2, {1, 8}) + numbers(8, {content.size()}) : "";
    const std::string common = numbers(2, {20, 0, deflated ? 8U : 0U, 0, 0}) +
                               numbers(4, {0, stored.size(), wide ? UINT32_MAX : content.size()}) +
                               numbers(2, {name.size(), extra.size()});
    directory += "PK\1\2\0\0"s + common + numbers(2, {0, 0, 0}) + numbers(4, {0, file.size()}) + name + extra;
    file += "PK\3\4" + common + name + extra + stored;
  }
  const std::string end64 = "PK\6\6" + std::string(36, '\0') + numbers(8, {directory.size(), file.size()}) +
                            "PK\6\7\0\0\0\0"s + numbers(8, {file.size() + directory.size()}) +
                            numbers(4, {1});
  return file + directory + (wide ? end64 : "") + "PK\5\6" +
         numbers(2, {0, 0, arrays.size(), arrays.size()}) + numbers(4, {directory.size(), file.size()}) +
         numbers(2, {0});
}

Files numpy_seeds() {
  const gw::Tensor numbers = gw::Tensor::of<float>({2, 2, 2}, {0, 1, 2, 3, 4, 5, 6, 255});
  const gw::Tensor labels = gw::Tensor::of<int64_t>({2}, {1, 0});
  const std::string words = npy(gw::Tensor::of<std::string>({2}, {"abcd", ""}));
  const std::map<std::string, gw::Tensor> set{
      {"x_train", numbers}, {"y_train", labels}, {"x_test", numbers}, {"y_test", labels}};
  return {npy(numbers),
          npy(labels.cast(DType::boolean)),
          packed(npy(gw::Tensor::scalar(1.5))),
          replaced(replaced(npy(numbers), "False", "True "), "<f4", ">f4"),
          words,
          replaced(words, "S4", "U1"),
          npz(set, false, false),
          npz(set, true, true)};
}

void read_numpy(std::string_view bytes) {
  const std::filesystem::path path = scratch_file("numpy", bytes);
  if (!bytes.starts_with("PK")) return use(gw::read_npy(path));
  for (const auto& [name, tensor] : gw::read_npz(path)) use(tensor);
  use_as_images(path);
}

Files csv_seeds() {
  const std::string plain = "label,a,b\n1,0.5,2\n0,1e3,-4\n1,7,8\n0,0,255\n1,2,3\n0,1,1\n";
  return {plain,
          packed(plain),
          "\xEF\xBB\xBFsep=;\r\nA title\r\n\r\nx;\"y \"\"z\"\"\"\r\n1.234,5;\"a\r\nb\"\r\n-2,5;\xE9\r\n",
          "\xFF\xFE"s + "1\0\t\0"s + "2\0\n\0"s + "3\0\t\0"s + "4\0"s,
          " 1 2.5  3\n4 5 6 \n",
          ",id|n\n0,1|2\n"};
}

void read_csv(std::string_view bytes) {
  const std::filesystem::path path = scratch_file("csv", bytes);
  succeeds([&] { gw::read_text(path); });
  succeeds([&] { gw::read_csv(path, {.header = true, .separator = ';', .decimal = ',', .skip_lines = 1}); });
  const gw::CsvOptions lenient{.fill = 0,
                               .skip_last_lines = std::ssize(bytes) % 3,
                               .keep_empty_rows = true,
                               .escape = '\\',
                               .fill_class = "gap"};
  const gw::Table table = gw::read_csv(path, bytes.size() % 2 == 0 ? lenient : gw::CsvOptions{});
  const std::vector<std::string> names = table.names();
  for (const DType dtype : {DType::float32, DType::uint8, DType::int64, DType::string}) {
    succeeds([&] {
      const gw::Tensor cells = table.columns(names, dtype);
      require(cells.shape() == gw::Shape{table.size(), names.size()}, "a table has all its rows");
      use(cells);
    });
  }
  succeeds([&] {
    const gw::Dataset raw = table.dataset();
    gw::EncoderOptions options;
    if (names.size() > 1) (bytes.size() % 4 < 2 ? options.texts : options.targets).push_back(names.back());
    const gw::Dataset encoded = gw::Encoder(raw, options)(raw);
    use(encoded.column(encoded.names()[0]));
  });
  if (!names.empty()) succeeds([&] { use(table.classes(names.back()).labels); });
  use_as_images(path);
}

}  // namespace

const Reader idx_reader{"idx", idx_seeds, read_idx};
const Reader numpy_reader{"numpy", numpy_seeds, read_numpy};
const Reader csv_reader{"csv", csv_seeds, read_csv};

}  // namespace fuzz
