// An encoding as a list of strings. Numbers are written in the shortest form that gives the same bits back.
//
//   version, and for each column:
//     name, role, length, count of scalings, {mean, deviation, fill}..., count of entries, entry...
#include <fmt/format.h>

#include <cmath>

#include "core/fail.h"
#include "encoding/encoding.h"
#include "text/text.h"

namespace gradweave::detail {
namespace {

constexpr std::string_view description_version = "1";

class FieldReader {
 public:
  explicit FieldReader(const std::vector<std::string>& fields) : fields_(fields) {}

  int64_t left() const { return std::ssize(fields_) - next_; }
  void require(bool holds) const {
    if (!holds) fail("the model's encoder is damaged, at field {} of {}", next_, fields_.size());
  }
  const std::string& text() {
    require(left() > 0);
    return fields_[next_++];
  }
  template <class T>
  T number() {
    const std::optional<T> value = parse_whole<T>(text());
    require(value && std::isfinite(*value));
    return *value;
  }
  int64_t count(int64_t most) {
    const auto value = number<int64_t>();
    require(value >= 0 && value <= most);
    return value;
  }

 private:
  const std::vector<std::string>& fields_;
  int64_t next_ = 0;
};

}  // namespace

std::vector<std::string> describe_columns(const std::vector<ColumnEncoding>& columns) {
  std::vector<std::string> fields{std::string(description_version)};
  const auto write = [&](auto... numbers) { (fields.push_back(fmt::to_string(numbers)), ...); };
  for (const ColumnEncoding& column : columns) {
    fields.push_back(column.name);
    write(static_cast<int>(column.role), column.length, column.scalings.size());
    for (const auto& [mean, deviation, fill] : column.scalings) write(mean, deviation, fill);
    write(column.vocabulary.size());
    fields.insert(fields.end(), column.vocabulary.begin(), column.vocabulary.end());
  }
  return fields;
}

std::vector<ColumnEncoding> columns_described_by(const std::vector<std::string>& fields) {
  FieldReader reader(fields);
  if (const std::string& version = reader.text(); version != description_version)
    fail("the model's encoder is of version {}, which takes a newer gradweave", excerpt(version));
  std::vector<ColumnEncoding> columns;
  while (reader.left() > 0) {
    ColumnEncoding& column = columns.emplace_back();
    column.name = reader.text();
    column.role = static_cast<ColumnRole>(reader.count(static_cast<int>(ColumnRole::ignored)));
    column.length = reader.count(INT32_MAX);
    column.scalings.resize(reader.count(reader.left()));
    for (Scaling& scaling : column.scalings) {
      scaling = {reader.number<double>(), reader.number<double>(), reader.number<double>()};
      reader.require(scaling.deviation > 0);
    }
    column.vocabulary.resize(reader.count(reader.left()));
    for (std::string& entry : column.vocabulary) entry = reader.text();
    reader.require(column.scalings.empty() == (column.role != ColumnRole::number) &&
                   (column.length > 0) == (column.role == ColumnRole::text) &&
                   std::ssize(column.vocabulary) >= column.reserved_entries());
  }
  return columns;
}

}  // namespace gradweave::detail
