#include "graph/tensorflow/attr_proto.h"

#include "wire/messages.h"
#include "wire/tensor_proto.h"

namespace gradweave {
namespace {

using proto::AttrValue;

void encode(bool flag, AttrValue& message) { message.set_b(flag); }
void encode(int64_t number, AttrValue& message) { message.set_i(number); }
void encode(double number, AttrValue& message) { message.set_f(static_cast<float>(number)); }
void encode(const std::string& text, AttrValue& message) { message.set_s(text); }
void encode(DType dtype, AttrValue& message) { message.set_type(encode_dtype(dtype)); }
void encode(const Shape& shape, AttrValue& message) { encode_shape(shape, *message.mutable_shape()); }
void encode(const Tensor& tensor, AttrValue& message) { encode_tensor(tensor, *message.mutable_tensor()); }
void encode(const OpaqueAttr& attr, AttrValue& message) { parse_binary(attr.bytes, message); }

void append(int64_t number, AttrValue::ListValue& list) { list.add_i(number); }
void append(double number, AttrValue::ListValue& list) { list.add_f(static_cast<float>(number)); }
void append(const std::string& text, AttrValue::ListValue& list) { list.add_s(text); }
void append(DType dtype, AttrValue::ListValue& list) { list.add_type(encode_dtype(dtype)); }
void append(const Shape& shape, AttrValue::ListValue& list) { encode_shape(shape, *list.add_shape()); }

template <class T>
void encode(const std::vector<T>& items, AttrValue& message) {
  AttrValue::ListValue& list = *message.mutable_list();
  for (const T& item : items) append(item, list);
}

template <class List, class Decode>
auto decode_each(const List& list, Decode decode) {
  std::vector<decltype(decode(list[0]))> items;
  for (const auto& item : list) items.push_back(decode(item));
  return items;
}

Attr decode_list(const AttrValue& message) {
  const AttrValue::ListValue& list = message.list();
  if (!list.s().empty()) return std::vector<std::string>(list.s().begin(), list.s().end());
  if (!list.f().empty()) return std::vector<double>(list.f().begin(), list.f().end());
  if (!list.type().empty()) return decode_each(list.type(), decode_dtype);
  if (!list.shape().empty()) return decode_each(list.shape(), decode_shape);
  if (!list.b().empty() || !list.tensor().empty() || !list.func().empty())
    return OpaqueAttr{to_binary(message)};
  // An empty list has no type, and those that our ops read hold integers.
  return std::vector<int64_t>(list.i().begin(), list.i().end());
}

}  // namespace

void encode_attr(const Attr& attr, AttrValue& message) {
  std::visit([&](const auto& value) { encode(value, message); }, attr);
}

Attr decode_attr(const AttrValue& message, int64_t& repeated_bytes) {
  switch (message.value_case()) {
    case AttrValue::kList: return decode_list(message);
    case AttrValue::kS: return message.s();
    case AttrValue::kI: return int64_t{message.i()};
    case AttrValue::kF: return double{message.f()};
    case AttrValue::kB: return message.b();
    case AttrValue::kType: return decode_dtype(message.type());
    case AttrValue::kShape: return decode_shape(message.shape());
    case AttrValue::kTensor:
      if (Tensor tensor = decode_tensor(message.tensor(), repeated_bytes)) return tensor;
      [[fallthrough]];
    default: return OpaqueAttr{to_binary(message)};
  }
}

const AttrValue& attr_of(const proto::NodeDef& node, std::string_view name) {
  for (const proto::AttrEntry& entry : node.attr()) {
    if (entry.key() == name) return entry.value();
  }
  return AttrValue::default_instance();
}

void set_attr(proto::NodeDef& node, std::string_view name, const Attr& attr) {
  erase_attr(node, name);
  proto::AttrEntry& entry = *node.add_attr();
  entry.set_key(std::string(name));
  encode_attr(attr, *entry.mutable_value());
}

void erase_attr(proto::NodeDef& node, std::string_view name) {
  auto& entries = *node.mutable_attr();
  entries.erase(std::remove_if(entries.begin(), entries.end(),
                               [&](const proto::AttrEntry& entry) { return entry.key() == name; }),
                entries.end());
}

}  // namespace gradweave
