#include <cmath>

#include "testing.h"

using gw::DType;
using gw::Shape;
using gw::Tensor;

TEST_CASE("shapes take any integer type and know what they do not know") {
  const size_t batch = 3;
  const Shape shape{batch, gw::any, short{2}};
  CHECK(to_string(shape) == "[3, ?, 2]");
  CHECK(shape[-1] == 2);
  CHECK(shape.size() == gw::any);
  CHECK(shape.is_compatible_with({3, 7, 2}));
  CHECK_FALSE(shape.is_compatible_with({3, 7}));
  CHECK(Shape::unknown().is_compatible_with({}));
  CHECK(Shape{}.size() == 1);
  CHECK_THAT(error_of([] { return Shape{2, -3}; }), says("cannot be negative"));
  CHECK_THAT(error_of([] {
               return Shape{1L << 40, 0, 1L << 40};
             }),
             says("more elements than can be counted"));
}

TEST_CASE("copies of a tensor share storage and clones do not") {
  Tensor original = Tensor::of<float>({2, 2}, {1, 2, 3, 4});
  const Tensor copy = original;
  const Tensor row = original.rows(1, 2).reshape({gw::any});
  const Tensor clone = original.clone();
  original.values<float>()[3] = 9;
  CHECK(copy.to_vector<float>() == std::vector<float>{1, 2, 3, 9});
  CHECK(row.to_vector<int>() == std::vector<int>{3, 9});
  CHECK(clone.to_vector<float>() == std::vector<float>{1, 2, 3, 4});
}

TEST_CASE("casts to integers saturate") {
  const Tensor reals = Tensor::of<float>({5}, {-1.9F, 300, NAN, INFINITY, 2.9F});
  CHECK(reals.cast(DType::uint8).to_vector<int>() == std::vector<int>{0, 255, 0, 255, 2});
  CHECK(reals.to_vector<int>() == std::vector<int>{-1, 300, 0, std::numeric_limits<int>::max(), 2});
}

TEST_CASE("half types convert to float32") {
  Tensor halves(DType::float16, {4});
  std::ranges::copy(std::array<uint16_t, 4>{0x3E00, 0xC000, 0x7BFF, 0x0001},
                    static_cast<uint16_t*>(halves.data()));
  CHECK(halves.to_vector<float>() == std::vector<float>{1.5F, -2, 65504, std::ldexp(1.0F, -24)});
}

TEST_CASE("tensors print as nested lists") {
  CHECK(to_string(Tensor::of<float>({2, 2}, {1, 2.5F, 3, 4})) == "[[1, 2.5],\n [3, 4]]");
  CHECK(to_string(Tensor(DType::int32, {2000})) == "[0, 0, 0, ..., 0, 0, 0]");
  CHECK(to_string(Tensor::scalar("text")) == "\"text\"");
}

TEST_CASE("misusing a tensor is an error that names the cause") {
  Tensor pair = Tensor::of<float>({2}, {1, 2});
  CHECK_THAT(error_of([&] { pair.values<int>(); }), says("holds float32, not int32"));
  CHECK_THAT(error_of([&] { pair.item<float>(); }), says("one element"));
  CHECK_THAT(error_of([&] { pair.reshape({3}); }), says("cannot reshape [2] to [3]"));
  CHECK_THAT(error_of([&] { pair.rows(1, 3); }), says("no rows 1 to 3"));
  CHECK_THAT(error_of([] { Tensor::of<float>({3}, {1}); }), says("1 values do not fill the shape [3]"));
  CHECK_THAT(error_of([] { Tensor().dtype(); }), says("is empty"));
  CHECK_THAT(error_of([] { return Tensor(DType::float32, {gw::any}); }), says("needs a known shape"));
}

TEST_CASE("a cast to 16 bits rounds to the nearest, and keeps every value that fits") {
  const auto rounded = [](double value, gw::DType dtype) {
    return gw::Tensor::scalar(value).cast(dtype).item<double>();
  };
  constexpr gw::DType half = gw::DType::float16, brain = gw::DType::bfloat16;
  for (const gw::DType dtype : {half, brain}) {
    gw::Tensor all(dtype, {65536});
    auto* bits = static_cast<uint16_t*>(all.data());
    for (int code = 0; code < 65536; ++code) bits[code] = code;
    const gw::Tensor wide = all.cast(gw::DType::float32), again = wide.cast(dtype);
    int changed = 0;
    for (int code = 0; code < 65536; ++code)
      changed +=
          !std::isnan(wide.values<float>()[code]) && static_cast<const uint16_t*>(again.data())[code] != code;
    CHECK(changed == 0);
    CHECK(std::isnan(rounded(NAN, dtype)));
    CHECK(rounded(1e300, dtype) == INFINITY);
    CHECK(rounded(1e-300, dtype) == 0);
  }
  CHECK(rounded(2049, half) == 2048);
  CHECK(rounded(2049.0000001, half) == 2050);
  CHECK(rounded(2051, half) == 2052);
  CHECK(rounded(65519, half) == 65504);
  CHECK(rounded(-65520, half) == -INFINITY);
  CHECK(rounded(259, brain) == 260);
}
