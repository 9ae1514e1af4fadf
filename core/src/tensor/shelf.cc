#include "tensor/shelf.h"

namespace gradweave::detail {

Shelf* Shelf::of(const Tensor& value) {
  return value.array().data ? nullptr : static_cast<Shelf*>(value.array().owner.get());
}

Tensor Shelf::hold(const Tensor& value) {
  constexpr size_t least_bytes = 128 << 10;
  if (!value || value.dtype() != DType::float32 || value.byte_size() < least_bytes || holds(value))
    return value;
  auto shelf = std::make_shared<Shelf>();
  shelf->elements_ = value;
  return Tensor::view(value.dtype(), value.shape(), nullptr, std::move(shelf));
}

const void* Shelf::identity(const Tensor& value) { return holds(value) ? of(value) : value.data(); }

Tensor Shelf::borrow(const Tensor& value) {
  Shelf* shelf = of(value);
  if (!shelf) return value;
  const std::lock_guard lock(shelf->lock_);
  return (shelf->elements_ ? shelf->elements_ : shelf->restore_()).reshape(value.shape());
}

bool Shelf::clear(const Tensor& value, std::function<Tensor()> restore) {
  Shelf* shelf = of(value);
  if (!shelf) return false;
  const std::lock_guard lock(shelf->lock_);
  if (shelf->is_pinned_) return false;
  shelf->restore_ = std::move(restore);
  shelf->elements_ = {};
  return true;
}

void* Shelf::fetch(const Tensor& value) {
  Shelf* shelf = of(value);
  if (!shelf) return nullptr;
  const std::lock_guard lock(shelf->lock_);
  if (!shelf->elements_) shelf->elements_ = shelf->restore_();
  shelf->restore_ = nullptr;
  shelf->is_pinned_ = true;
  return shelf->elements_.data();
}

}  // namespace gradweave::detail
