// NumPy's .npy: "\x93NUMPY", a major and a minor version, the header's length (little-endian; two bytes in
// version 1, else four), a header such as
//
//     {'descr': '<f4', 'fortran_order': False, 'shape': (2, 3), }
//
// padded to a multiple of 64 bytes, and then the elements.
#include <gradweave/data/files.h>

#include <charconv>

#include "core/arithmetic.h"
#include "core/fail.h"
#include "core/text.h"
#include "formats/arrays.h"
#include "text/text.h"

namespace gradweave {
namespace {

constexpr std::string_view npy_magic = "\x93NUMPY";
constexpr size_t max_rank = 64;

constexpr std::pair<std::string_view, DType> type_codes[] = {
    {"f4", DType::float32}, {"f8", DType::float64}, {"f2", DType::float16}, {"b1", DType::boolean},
    {"i1", DType::int8},    {"i2", DType::int16},   {"i4", DType::int32},   {"i8", DType::int64},
    {"u1", DType::uint8},   {"u2", DType::uint16},  {"u4", DType::uint32},  {"u8", DType::uint64},
};

class Header {
 public:
  explicit Header(ByteStream& stream) : name_(stream.name()) {
    if (!stream.head().starts_with(npy_magic)) stream.reject("a .npy file");
    const int version = static_cast<unsigned char>(stream.read(8)[npy_magic.size()]);
    if (version < 1 || version > 3) fail("{} has the unknown .npy version {}", name_, version);
    text_ = stream.read(unsigned_from(stream.read(version == 1 ? 2 : 4), std::endian::little));
    std::ranges::replace(text_, '"', '\'');
  }

  /// Such as "<f4".
  std::string_view type() const {
    const std::string_view value = after("descr");
    if (value.starts_with('[')) fail("{} holds records; save each field as an array of its own", name_);
    const size_t close = value.find('\'', 1);
    if (!value.starts_with('\'') || close == std::string_view::npos || close < 3) reject();
    return value.substr(1, close - 1);
  }

  bool fortran_order() const {
    const std::string_view value = after("fortran_order");
    if (!value.starts_with("True") && !value.starts_with("False")) reject();
    return value[0] == 'T';
  }

  std::vector<int64_t> dims() const {
    std::string_view rest = after("shape");
    if (!rest.starts_with('(')) reject();
    std::vector<int64_t> dims;
    for (rest = trim(rest.substr(1)); !rest.starts_with(')');) {
      const auto [end, problem] =
          std::from_chars(rest.data(), rest.data() + rest.size(), dims.emplace_back());
      if (problem != std::errc() || dims.back() < 0 || dims.size() > max_rank) reject();
      rest.remove_prefix(end - rest.data());
      // Python 2 wrote "28L".
      if (rest.starts_with('L')) rest.remove_prefix(1);
      if (rest.starts_with(',')) rest.remove_prefix(1);
      rest = trim(rest);
    }
    return dims;
  }

 private:
  [[noreturn]] void reject() const {
    fail("{} is damaged: its header is {}", name_, excerpt(to_utf8(text_)));
  }

  std::string_view after(std::string_view key) const {
    const size_t colon = text_.find(':', text_.find(fmt::format("'{}'", key)));
    if (colon == std::string::npos) reject();
    return trim(std::string_view(text_).substr(colon + 1));
  }

  std::string name_;
  std::string text_;
};

/// Strings are padded with zeros to one length, as bytes ('S') or as UTF-32 ('U').
Tensor read_strings(ByteStream& stream, const std::vector<int64_t>& dims, size_t unit, size_t length,
                    std::endian order) {
  Tensor tensor = announced_tensor(stream, DType::string, dims, unit * length);
  for (std::string& text : tensor.values<std::string>()) {
    const std::string padded = stream.read(unit * length);
    text = unit == 1 ? padded : decode(padded, order == std::endian::big ? "UTF-32BE" : "UTF-32LE", unit);
    text.erase(text.find_last_not_of('\0') + 1);
  }
  return tensor;
}

Tensor read_typed(ByteStream& stream, std::string_view type, const std::vector<int64_t>& dims) {
  const std::endian order = type[0] == '>'   ? std::endian::big
                            : type[0] == '<' ? std::endian::little
                                             : std::endian::native;
  for (const auto& [code, dtype] : type_codes) {
    if (code == type.substr(1)) return read_elements(stream, dtype, dims, order);
  }
  uint32_t length = 0;
  std::from_chars(type.data() + 2, type.data() + type.size(), length);
  if ((type[1] == 'S' || type[1] == 'U') && length > 0) {
    return read_strings(stream, dims, type[1] == 'U' ? 4 : 1, length, order);
  }
  if (type[1] == 'O') fail("{} holds pickled Python objects; save arrays of numbers instead", stream.name());
  fail("{} holds the type {}, which no tensor can", stream.name(), excerpt(to_utf8(type)));
}

/// In Fortran order the first index runs fastest.
Tensor from_fortran_order(const Tensor& stored) {
  const std::vector<int64_t>& dims = stored.shape().dims();
  Tensor result = Tensor::uninitialized(stored.dtype(), stored.shape());
  if (stored.size() == 0) return result;
  std::vector<int64_t> strides(dims.size(), 1);
  for (size_t axis = 1; axis < dims.size(); ++axis) strides[axis] = strides[axis - 1] * dims[axis - 1];
  const auto width = static_cast<int64_t>(size_of(stored.dtype()));
  std::vector<int64_t> index(dims.size());
  for (int64_t to = 0, from = 0; to < stored.size(); ++to) {
    copy_elements(stored.dtype(), static_cast<const char*>(stored.data()) + from * width,
                  static_cast<char*>(result.data()) + to * width, 1);
    for (size_t axis = dims.size(); axis-- > 0;) {
      from += strides[axis];
      if (++index[axis] < dims[axis]) break;
      from -= strides[axis] * dims[axis];
      index[axis] = 0;
    }
  }
  return result;
}

void write_array(const std::filesystem::path& path, std::string_view code, const Shape& shape,
                 std::string_view elements) {
  if (shape.dims().size() > max_rank) fail("a .npy file cannot hold a tensor of rank {}", shape.rank());
  std::string header = fmt::format("{{'descr': '{}{}', 'fortran_order': False, 'shape': (",
                                   std::endian::native == std::endian::little ? '<' : '>', code);
  for (const int64_t dim : shape.dims()) header += fmt::format("{},", dim);
  header += "), }";
  constexpr int64_t prefix_size = npy_magic.size() + 4;
  header.resize(round_up(prefix_size + std::ssize(header) + 1, 64) - prefix_size, ' ');
  header.back() = '\n';

  AtomicFile atomic(path);
  const char version_and_length[] = {1, 0, static_cast<char>(header.size()),
                                     static_cast<char>(header.size() >> 8)};
  atomic.file().append(std::string(npy_magic) + std::string(version_and_length, 4) + header);
  atomic.file().append(elements);
  atomic.commit();
}

void write_strings(const std::filesystem::path& path, const Tensor& tensor) {
  size_t length = 1;
  for (const std::string& text : tensor.values<std::string>()) length = std::max(length, text.size());
  std::string padded;
  for (const std::string& text : tensor.values<std::string>())
    padded.append(text).append(length - text.size(), '\0');
  write_array(path, fmt::format("S{}", length), tensor.shape(), padded);
}

}  // namespace

Tensor read_npy(ByteStream& stream) {
  const Header header(stream);
  const bool fortran_order = header.fortran_order();
  const Tensor stored = read_typed(stream, header.type(), header.dims());
  if (stream.finish(npy_magic))
    warn(fmt::format(
        "{} holds several arrays in a row, of which the first is read; numpy.savez keeps them all",
        stream.name()));
  return fortran_order ? from_fortran_order(stored) : stored;
}

Tensor read_npy(const std::filesystem::path& path) {
  ByteStream stream(path);
  return read_npy(stream);
}

void write_npy(const std::filesystem::path& path, const Tensor& tensor) {
  if (tensor.dtype() == DType::string) return write_strings(path, tensor);
  const Tensor stored = tensor.dtype() == DType::bfloat16 ? tensor.cast(DType::float32) : tensor;
  const auto* type =
      std::ranges::find(type_codes, stored.dtype(), [](const auto& entry) { return entry.second; });
  if (type == std::end(type_codes)) fail("a .npy file cannot hold the type {}", stored.dtype());
  write_array(path, type->first, stored.shape(),
              {static_cast<const char*>(stored.data()), stored.byte_size()});
}

}  // namespace gradweave
