#include <gradweave/core/tensor.h>

#include <cstring>

#include "core/arithmetic.h"
#include "core/limit_checks.h"
#include "tensor/memory.h"
#include "tensor/shelf.h"

namespace gradweave {

Tensor::Tensor(DType dtype, Shape shape) : Tensor(uninitialized(dtype, std::move(shape))) {
  if (dtype != DType::string) std::memset(data(), 0, byte_size());
}

Tensor Tensor::uninitialized(DType dtype, Shape shape) {
  if (size_of(dtype) == 0) fail("a tensor cannot hold the type {}", dtype);
  if (!shape.is_known()) fail("a tensor needs a known shape, not {}", shape);
  check_tensor_limit(dtype, shape);
  std::shared_ptr<void> memory = allocate(shape.size() * size_of(dtype));
  void* data = memory.get();
  if (dtype == DType::string) {
    auto* strings = static_cast<std::string*>(data);
    std::uninitialized_default_construct_n(strings, shape.size());
    memory = {data, [memory, strings, count = shape.size()](void*) { std::destroy_n(strings, count); }};
  }
  return view(dtype, std::move(shape), data, std::move(memory));
}

Tensor Tensor::scalar(std::string text) {
  Tensor tensor = uninitialized(DType::string, {});
  tensor.values<std::string>()[0] = std::move(text);
  return tensor;
}

Tensor Tensor::view(DType dtype, Shape shape, void* data, std::shared_ptr<void> owner) {
  const int64_t size = shape.size();
  if (size == any) fail("a tensor needs a known shape, not {}", shape);
  if (!data && !owner && size > 0) fail("cannot borrow a tensor of shape {} from a null pointer", shape);
  Tensor tensor;
  tensor.array_ = std::make_shared<Array>(Array{dtype, std::move(shape), size, data, std::move(owner)});
  return tensor;
}

void Tensor::check_count(const Shape& shape, size_t count) {
  if (shape.size() != static_cast<int64_t>(count)) fail("{} values do not fill the shape {}", count, shape);
}

void Tensor::throw_empty() { fail("this Tensor is empty: it was never given a value, or was moved from"); }

void* Tensor::data_as(DType wanted) const {
  if (wanted != dtype()) fail("the tensor holds {}, not {}", dtype(), wanted);
  return address();
}

void* Tensor::shelved_address() const { return detail::Shelf::fetch(*this); }

Tensor Tensor::clone() const {
  Tensor copy = uninitialized(dtype(), shape());
  copy_elements(dtype(), data(), copy.data(), size());
  return copy;
}

Tensor Tensor::reshape(const Shape& wanted) const {
  std::vector<int64_t> dims = wanted.dims();
  const auto open = std::find(dims.begin(), dims.end(), any);
  if (open != dims.end()) {
    *open = 1;
    const int64_t rest = Shape(dims).size();
    *open = rest > 0 ? size() / rest : any;
  }
  Shape result(std::move(dims));
  if (!wanted.has_rank() || result.size() != size()) fail("cannot reshape {} to {}", shape(), wanted);
  return view(dtype(), std::move(result), array().data, array().owner);
}

Tensor Tensor::rows(int64_t begin, int64_t end) const {
  if (shape().rank() == 0 || begin < 0 || begin > end || end > shape()[0]) {
    fail("a tensor of shape {} has no rows {} to {}", shape(), begin, end);
  }
  std::vector<int64_t> dims = shape().dims();
  const size_t row_bytes = dims[0] == 0 ? 0 : byte_size() / dims[0];
  dims[0] = end - begin;
  return view(dtype(), Shape(std::move(dims)), static_cast<std::byte*>(address()) + begin * row_bytes,
              array().owner);
}

void copy_elements(DType dtype, const void* from, void* to, int64_t count) {
  if (dtype == DType::string) {
    std::copy_n(static_cast<const std::string*>(from), count, static_cast<std::string*>(to));
  } else if (count > 0) {
    std::memcpy(to, from, count * size_of(dtype));
  }
}

bool identical(const Tensor& a, const Tensor& b) {
  if (a.dtype() != b.dtype() || a.shape() != b.shape()) return false;
  if (a.dtype() == DType::string) return std::ranges::equal(a.values<std::string>(), b.values<std::string>());
  return a.size() == 0 || std::memcmp(a.data(), b.data(), a.byte_size()) == 0;
}

}  // namespace gradweave
