#pragma once

#include <gradweave/core/dtype.h>
#include <gradweave/core/shape.h>

#include <algorithm>
#include <memory>
#include <span>

namespace gradweave {

namespace detail {
class Shelf;
}

/// A row-major array in memory. Copies of a Tensor share their storage; `clone()` copies it.
class Tensor {
 public:
  /// No tensor at all: false as a condition, and an error in any other use.
  Tensor() = default;
  /// Zeros, or empty strings.
  Tensor(DType dtype, Shape shape);
  /// For callers that write every element themselves.
  static Tensor uninitialized(DType dtype, Shape shape);

  /// A copy of `values`: `Tensor::of<float>({2, 2}, {1, 2, 3, 4})`.
  template <class T>
  static Tensor of(const Shape& shape, const std::vector<T>& values) {
    check_count(shape, values.size());
    Tensor tensor = uninitialized(dtype_of<T>(), shape);
    std::copy(values.begin(), values.end(), static_cast<T*>(tensor.data()));
    return tensor;
  }
  template <Number T>
  static Tensor scalar(T value) {
    Tensor tensor = uninitialized(dtype_of<T>(), {});
    *static_cast<T*>(tensor.data()) = value;
    return tensor;
  }
  static Tensor scalar(std::string text);

  /// A view of the caller's buffer, which must outlive it. Graphs and sessions copy what they keep.
  template <Number T>
  static Tensor borrow(const Shape& shape, T* data) {
    return view(dtype_of<T>(), shape, const_cast<std::remove_const_t<T>*>(data), nullptr);
  }

  explicit operator bool() const { return array_ != nullptr; }
  DType dtype() const { return array().dtype; }
  const Shape& shape() const { return array().shape; }
  int64_t size() const { return array().size; }
  size_t byte_size() const { return static_cast<size_t>(size()) * size_of(dtype()); }
  void* data() { return address(); }
  const void* data() const { return address(); }

  /// The elements in place. T must be the tensor's own type. On a temporary, use `to_vector`.
  template <class T>
  std::span<T> values() & {
    return {static_cast<T*>(data_as(dtype_of<T>())), static_cast<size_t>(size())};
  }
  template <class T>
  std::span<const T> values() const& {
    return {static_cast<const T*>(data_as(dtype_of<T>())), static_cast<size_t>(size())};
  }
  template <class T>
  void values() && = delete;

  /// The elements, converted to T.
  template <class T>
  std::vector<T> to_vector() const {
    const Tensor converted = cast(dtype_of<T>());
    const std::span<const T> elements = converted.values<T>();
    return {elements.begin(), elements.end()};
  }
  /// The only element, converted to T.
  template <class T>
  T item() const {
    T value{};
    read_item(dtype_of<T>(), &value);
    return value;
  }

  Tensor clone() const;
  /// This tensor if it has the type already, else a converted copy. Reals round towards zero and saturate.
  Tensor cast(DType dtype) const;
  /// The same storage under another shape. One dimension may be `any`.
  Tensor reshape(const Shape& shape) const;
  /// Rows `begin` up to `end` of the first axis, in the same storage.
  Tensor rows(int64_t begin, int64_t end) const;

 private:
  friend class detail::Shelf;

  struct Array {
    DType dtype;
    Shape shape;
    int64_t size;
    /// Null if the owner is a Shelf.
    void* data;
    std::shared_ptr<void> owner;
  };

  static Tensor view(DType dtype, Shape shape, void* data, std::shared_ptr<void> owner);
  static void check_count(const Shape& shape, size_t count);
  [[noreturn]] static void throw_empty();
  const Array& array() const {
    if (!array_) throw_empty();
    return *array_;
  }
  void* address() const { return array().data ? array_->data : shelved_address(); }
  void* shelved_address() const;
  void* data_as(DType dtype) const;
  void read_item(DType dtype, void* value) const;

  std::shared_ptr<const Array> array_;
};

/// The values in nested brackets. Long axes are cut short with "...".
std::string to_string(const Tensor& tensor);
std::ostream& operator<<(std::ostream& stream, const Tensor& tensor);

}  // namespace gradweave
