#pragma once

#include <gradweave/core/tensor.h>

#include <functional>
#include <mutex>

namespace gradweave::detail {

/// Holds the elements of a large constant, and can give them up once another form of them exists, such as
/// packed weights. `Tensor::data` brings them back for good. Any number of threads may use it at once.
class Shelf {
 public:
  /// The same tensor on a shelf, if that is worth it.
  static Tensor hold(const Tensor& value);
  /// Tells the storage of two tensors apart, without bringing it back.
  static const void* identity(const Tensor& value);
  /// A plain tensor, whose elements stay only as long as it does.
  static Tensor borrow(const Tensor& value);
  /// Frees the elements unless something may still point to them. Returns whether it did.
  static bool clear(const Tensor& value, std::function<Tensor()> restore);

  static bool holds(const Tensor& value) { return of(value) != nullptr; }
  static void* fetch(const Tensor& value);

 private:
  static Shelf* of(const Tensor& value);

  std::mutex lock_;
  Tensor elements_;
  std::function<Tensor()> restore_;
  bool is_pinned_ = false;
};

}  // namespace gradweave::detail
