// What an Encoder has learnt. learning.cc makes it, encoder.cc applies it, and description.cc stores it.
#pragma once

#include <gradweave/data/encoder.h>

#include <atomic>
#include <unordered_map>

namespace gradweave::detail {

/// The numbers are stored in files.
enum class ColumnRole {
  number = 0,
  category = 1,
  text = 2,
  number_target = 3,
  class_target = 4,
  ignored = 5
};

struct Scaling {
  double mean = 0;
  double deviation = 1;
  double fill = 0;
};

struct ColumnEncoding {
  std::string name;
  ColumnRole role;
  /// Of a number: one for each element of a row.
  std::vector<Scaling> scalings = {};
  /// Of a text.
  int64_t length = 0;
  /// It begins with the entries for padding and for the unknown, where the role has them.
  std::vector<std::string> vocabulary = {};

  /// These follow from the vocabulary: the place of each `cell_key` or word, and that of the likeliest gap.
  std::unordered_map<std::string, int32_t> places = {};
  int32_t gap_place = 0;
  /// Of a category: the place of each `plain_spelling`, and whether an unknown value has had one of them.
  std::unordered_map<std::string, int32_t> spellings = {};
  std::shared_ptr<std::atomic<bool>> has_warned = std::make_shared<std::atomic<bool>>();

  int32_t reserved_entries() const { return role == ColumnRole::text ? 2 : role == ColumnRole::category; }
  /// Its share of the input "encoded".
  int64_t width() const {
    return role == ColumnRole::category ? std::ssize(vocabulary) : std::ssize(scalings);
  }
};

struct Encoding {
  /// Works out all that follows from the columns.
  explicit Encoding(std::vector<ColumnEncoding> learnt);

  std::vector<ColumnEncoding> columns;
  int64_t width = 0;
  std::vector<std::string> input_names;
  std::vector<std::string> targets;
};

std::vector<std::string> describe_columns(const std::vector<ColumnEncoding>& columns);
/// Throws if the description is damaged.
std::vector<ColumnEncoding> columns_described_by(const std::vector<std::string>& fields);

}  // namespace gradweave::detail
