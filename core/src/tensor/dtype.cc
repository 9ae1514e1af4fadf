#include <gradweave/core/dtype.h>

#include <array>
#include <string_view>

namespace gradweave {
namespace {

struct Description {
  DType dtype;
  std::string_view name;
  size_t size;
};

constexpr std::array<Description, 19> descriptions{{
    {DType::float32, "float32", 4},
    {DType::float64, "float64", 8},
    {DType::int32, "int32", 4},
    {DType::int64, "int64", 8},
    {DType::uint8, "uint8", 1},
    {DType::boolean, "bool", 1},
    {DType::string, "string", sizeof(std::string)},
    {DType::int8, "int8", 1},
    {DType::int16, "int16", 2},
    {DType::uint16, "uint16", 2},
    {DType::uint32, "uint32", 4},
    {DType::uint64, "uint64", 8},
    {DType::float16, "float16", 2},
    {DType::bfloat16, "bfloat16", 2},
    {DType::unknown, "unknown", 0},
    {DType{8}, "complex64", 0},
    {DType{18}, "complex128", 0},
    {DType{20}, "resource", 0},
    {DType{21}, "variant", 0},
}};

const Description* describe(DType dtype) {
  for (const Description& description : descriptions) {
    if (description.dtype == dtype) return &description;
  }
  return nullptr;
}

}  // namespace

std::string to_string(DType dtype) {
  const Description* description = describe(dtype);
  return description ? std::string(description->name) : "dtype" + std::to_string(static_cast<int>(dtype));
}

size_t size_of(DType dtype) {
  const Description* description = describe(dtype);
  return description ? description->size : 0;
}

}  // namespace gradweave
