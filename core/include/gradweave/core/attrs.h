#pragma once

#include <gradweave/core/tensor.h>

#include <map>
#include <string_view>
#include <variant>

namespace gradweave {

/// An imported attribute that no op of ours reads, kept as its serialized AttrValue for export.
struct OpaqueAttr {
  std::string bytes;
  bool operator==(const OpaqueAttr&) const = default;
};

using Attr = std::variant<bool, int64_t, double, std::string, DType, Shape, Tensor, std::vector<int64_t>,
                          std::vector<double>, std::vector<std::string>, std::vector<DType>,
                          std::vector<Shape>, OpaqueAttr>;

/// The named settings of a node, as in TensorFlow's NodeDef.
class Attrs {
 public:
  using Map = std::map<std::string, Attr, std::less<>>;

  Attrs() = default;
  Attrs(std::initializer_list<Map::value_type> entries) : entries_(entries) {}

  bool contains(std::string_view name) const { return entries_.find(name) != entries_.end(); }
  void set(std::string_view name, Attr value);

  /// Throws if the attribute is missing or is not a T.
  template <class T>
  const T& get(std::string_view name) const {
    const auto entry = entries_.find(name);
    const T* value = entry == entries_.end() ? nullptr : std::get_if<T>(&entry->second);
    if (!value) throw_unusable(name);
    return *value;
  }
  template <class T>
  T get(std::string_view name, T fallback) const {
    return contains(name) ? get<T>(name) : fallback;
  }

  Map::const_iterator begin() const { return entries_.begin(); }
  Map::const_iterator end() const { return entries_.end(); }
  bool operator==(const Attrs& other) const;

 private:
  [[noreturn]] void throw_unusable(std::string_view name) const;

  Map entries_;
};

}  // namespace gradweave
