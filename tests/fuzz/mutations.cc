#include "mutations.h"

#include <cmath>

namespace fuzz {
namespace {

namespace pb = google::protobuf;
using Field = pb::FieldDescriptor;

/// Replaces the value at `index` of a repeated field, or a single field's if that is negative.
void mutate_value(pb::Message& message, const Field* field, int index, Random& random) {
  const pb::Reflection& fields = *message.GetReflection();
  const auto change = [&](auto get, auto get_repeated, auto set, auto set_repeated, const auto& next) {
    if (index < 0) return (fields.*set)(&message, field, next((fields.*get)(message, field)));
    (fields.*set_repeated)(&message, field, index, next((fields.*get_repeated)(message, field, index)));
  };
  const auto integer = [&](auto old) { return static_cast<decltype(old)>(odd_integer(old, random)); };
  const auto real = [&](auto old) { return static_cast<decltype(old)>(odd_real(random)); };
  using R = pb::Reflection;
  switch (field->cpp_type()) {
    case Field::CPPTYPE_INT32:
      return change(&R::GetInt32, &R::GetRepeatedInt32, &R::SetInt32, &R::SetRepeatedInt32, integer);
    case Field::CPPTYPE_INT64:
      return change(&R::GetInt64, &R::GetRepeatedInt64, &R::SetInt64, &R::SetRepeatedInt64, integer);
    case Field::CPPTYPE_UINT32:
      return change(&R::GetUInt32, &R::GetRepeatedUInt32, &R::SetUInt32, &R::SetRepeatedUInt32, integer);
    case Field::CPPTYPE_UINT64:
      return change(&R::GetUInt64, &R::GetRepeatedUInt64, &R::SetUInt64, &R::SetRepeatedUInt64, integer);
    case Field::CPPTYPE_FLOAT:
      return change(&R::GetFloat, &R::GetRepeatedFloat, &R::SetFloat, &R::SetRepeatedFloat, real);
    case Field::CPPTYPE_DOUBLE:
      return change(&R::GetDouble, &R::GetRepeatedDouble, &R::SetDouble, &R::SetRepeatedDouble, real);
    case Field::CPPTYPE_BOOL:
      return change(&R::GetBool, &R::GetRepeatedBool, &R::SetBool, &R::SetRepeatedBool, std::logical_not());
    case Field::CPPTYPE_ENUM:
      return change(&R::GetEnumValue, &R::GetRepeatedEnumValue, &R::SetEnumValue, &R::SetRepeatedEnumValue,
                    [&](int) { return below(random() % 2 == 0 ? 11 : 26, random); });
    case Field::CPPTYPE_STRING: {
      std::string text =
          index < 0 ? fields.GetString(message, field) : fields.GetRepeatedString(message, field, index);
      mutate_bytes(text, random);
      if (index < 0) return fields.SetString(&message, field, text);
      return fields.SetRepeatedString(&message, field, index, text);
    }
    case Field::CPPTYPE_MESSAGE:
      return mutate_message(index < 0 ? *fields.MutableMessage(&message, field)
                                      : *fields.MutableRepeatedMessage(&message, field, index),
                            random);
  }
}

void append_value(pb::Message& message, const Field* field) {
  const pb::Reflection& fields = *message.GetReflection();
  switch (field->cpp_type()) {
    case Field::CPPTYPE_INT32: return fields.AddInt32(&message, field, 1);
    case Field::CPPTYPE_INT64: return fields.AddInt64(&message, field, 1);
    case Field::CPPTYPE_UINT32: return fields.AddUInt32(&message, field, 1);
    case Field::CPPTYPE_UINT64: return fields.AddUInt64(&message, field, 1);
    case Field::CPPTYPE_FLOAT: return fields.AddFloat(&message, field, 1);
    case Field::CPPTYPE_DOUBLE: return fields.AddDouble(&message, field, 1);
    case Field::CPPTYPE_BOOL: return fields.AddBool(&message, field, true);
    case Field::CPPTYPE_ENUM: return fields.AddEnumValue(&message, field, 1);
    case Field::CPPTYPE_STRING: return fields.AddString(&message, field, "a");
    case Field::CPPTYPE_MESSAGE: {
      pb::Message& added = *fields.AddMessage(&message, field);
      if (fields.FieldSize(message, field) > 1) added.CopyFrom(fields.GetRepeatedMessage(message, field, 0));
    }
  }
}

}  // namespace

int64_t odd_integer(int64_t old, Random& random) {
  constexpr std::array<int64_t, 9> edges{INT32_MAX, INT32_MIN, INT64_MAX, INT64_MIN,    UINT32_MAX,
                                         1 << 30,   1 << 16,   1L << 32,  INT64_MAX / 2};
  const auto nudged = [&](uint64_t number) { return static_cast<int64_t>(number + below(3, random) - 1); };
  switch (below(8, random)) {
    case 0: return 0;
    case 1: return nudged(any_of(edges, random));
    case 2: return nudged(uint64_t{1} << below(14, random));
    case 3:
    case 4: return nudged(old);
    default: return below(14, random) - 4;
  }
}

double odd_real(Random& random) {
  constexpr std::array<double, 11> reals{0, -0.0, 1, -1, 0.5, 1e-40, 3e38, -3e38, 5e9, INFINITY, NAN};
  return any_of(reals, random);
}

void mutate_bytes(std::string& bytes, Random& random) {
  constexpr std::array<std::string_view, 12> words{"\n", "\"", ",",  ";",    "-", "0",
                                                   ".",  "e9", ":1", "\xFF", "(", "4294967296"};
  const size_t place = below(bytes.size() + 1, random);
  const size_t length = 1 + below(random() % 4 == 0 ? 40 : 4, random);
  switch (below(8, random)) {
    case 0: bytes.erase(place, length); break;
    case 1: bytes.insert(place, bytes.substr(below(bytes.size() + 1, random), length)); break;
    case 2: bytes.insert(place, any_of(words, random)); break;
    case 3: {
      const int64_t number = odd_integer(0, random);
      const size_t width = size_t{1} << below(4, random);
      bytes.replace(place, width, reinterpret_cast<const char*>(&number), width);
      break;
    }
    default: bytes.replace(place, 1, 1, static_cast<char>(random() % 2 == 0 ? random() : random() % 4));
  }
}

void mutate_message(pb::Message& message, Random& random) {
  const pb::Reflection& fields = *message.GetReflection();
  const pb::Descriptor& type = *message.GetDescriptor();
  if (type.field_count() == 0) return;
  std::vector<const Field*> present;
  fields.ListFields(message, &present);
  const Field* field = present.empty() || random() % 8 == 0 ? type.field(below(type.field_count(), random))
                                                            : any_of(present, random);
  if (random() % 32 == 0) return fields.ClearField(&message, field);
  if (!field->is_repeated()) return mutate_value(message, field, -1, random);

  const int count = fields.FieldSize(message, field);
  if (count == 0 || random() % 8 == 0) return append_value(message, field);
  if (random() % 8 != 0) return mutate_value(message, field, below(count, random), random);
  fields.SwapElements(&message, field, below(count, random), count - 1);
  fields.RemoveLast(&message, field);
}

}  // namespace fuzz
