#pragma once

#include <concepts>
#include <cstdint>
#include <initializer_list>
#include <iosfwd>
#include <memory>
#include <string>
#include <vector>

namespace gradweave {

/// A dimension whose size is not known until a value is fed.
inline constexpr int64_t any = -1;

namespace detail {
/// An integer of any type, so that `{batch.size(), 784}` needs no cast.
struct Integer {
  template <std::integral T>
  constexpr Integer(T number) : value(static_cast<int64_t>(number)) {}
  int64_t value;
};
}  // namespace detail

/// The dimensions of a tensor. `{}` is a scalar. In a graph, dimensions or even the rank may be unknown.
class Shape {
 public:
  Shape() = default;
  Shape(std::initializer_list<detail::Integer> dims);
  explicit Shape(std::vector<int64_t> dims);

  /// A shape of which not even the rank is known.
  static Shape unknown();
  /// A shape with `rank` unknown dimensions.
  static Shape of_rank(int64_t rank);

  bool has_rank() const { return rank() != any; }
  /// Whether the rank and every dimension are known.
  bool is_known() const { return size() != any; }
  /// The number of dimensions, or `any`.
  int rank() const { return record().rank; }
  /// The number of elements, or `any`.
  int64_t size() const { return record().size; }
  /// One dimension; negative axes count from the end. Gives `any` if the rank is unknown.
  int64_t operator[](int64_t axis) const;
  const std::vector<int64_t>& dims() const { return record().dims; }

  /// Whether one tensor could have both shapes.
  bool is_compatible_with(const Shape& other) const;
  bool operator==(const Shape& other) const {
    return record_ == other.record_ ||
           (size() == other.size() && rank() == other.rank() && dims() == other.dims());
  }

 private:
  struct Record {
    std::vector<int64_t> dims;
    int64_t size;
    int rank;
  };
  static const Record scalar_record;
  static const Record unknown_record;

  const Record& record() const { return record_ ? *record_ : scalar_record; }

  /// Shared, since planning copies shapes far more often than it makes them. Null for a scalar.
  std::shared_ptr<const Record> record_;
};

/// "[?, 784]", or "[...]" for an unknown rank.
std::string to_string(const Shape& shape);
std::ostream& operator<<(std::ostream& stream, const Shape& shape);

}  // namespace gradweave
