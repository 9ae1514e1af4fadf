#pragma once

#include <algorithm>
#include <cstdint>
#include <initializer_list>
#include <iterator>
#include <type_traits>
#include <utility>
#include <vector>

namespace gradweave {

/// A list of plain values that allocates only when it has more than `Room` of them.
template <class T, uint32_t Room>
class SmallVector {
  static_assert(std::is_trivial_v<T>);

 public:
  using value_type = T;

  SmallVector() = default;
  SmallVector(std::initializer_list<T> values) { append(values); }
  SmallVector(const SmallVector& other) { append(other); }
  SmallVector(SmallVector&& other) noexcept { swap(other); }
  SmallVector& operator=(SmallVector other) noexcept {
    swap(other);
    return *this;
  }
  ~SmallVector() {
    if (capacity_ > Room) delete[] storage_.outside;
  }
  operator std::vector<T>() const { return {begin(), end()}; }

  T* begin() { return capacity_ > Room ? storage_.outside : storage_.inside; }
  const T* begin() const { return capacity_ > Room ? storage_.outside : storage_.inside; }
  T* end() { return begin() + size_; }
  const T* end() const { return begin() + size_; }
  size_t size() const { return size_; }
  bool empty() const { return size_ == 0; }
  T& operator[](size_t index) { return begin()[index]; }
  const T& operator[](size_t index) const { return begin()[index]; }
  T& back() { return end()[-1]; }
  bool operator==(const SmallVector& other) const { return std::ranges::equal(*this, other); }

  void push_back(T value) {
    reserve(size_ + 1);
    begin()[size_++] = value;
  }
  T pop_back() { return begin()[--size_]; }
  /// `values` must not be this list.
  template <class Range>
  void append(const Range& values) {
    reserve(size_ + std::size(values));
    for (const T& value : values) begin()[size_++] = value;
  }
  void resize(size_t size) {
    reserve(size);
    while (size_ < size) begin()[size_++] = T();
    size_ = static_cast<uint32_t>(size);
  }

 private:
  void reserve(size_t size) {
    if (size > capacity_) [[unlikely]]
      grow(std::max<size_t>(size, size_t{2} * capacity_));
  }
  [[gnu::noinline]] void grow(size_t capacity) {
    T* const larger = new T[capacity];
    std::ranges::copy(*this, larger);
    if (capacity_ > Room) delete[] storage_.outside;
    storage_.outside = larger;
    capacity_ = static_cast<uint32_t>(capacity);
  }
  void swap(SmallVector& other) noexcept {
    std::swap(storage_, other.storage_);
    std::swap(size_, other.size_);
    std::swap(capacity_, other.capacity_);
  }

  union Storage {
    T* outside;
    T inside[Room];
  } storage_{};
  uint32_t size_ = 0;
  uint32_t capacity_ = Room;
};

}  // namespace gradweave
