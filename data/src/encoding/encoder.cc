#include <gradweave/core/op.h>
#include <gradweave/data/encoder.h>

#include <cmath>
#include <limits>

#include "core/encoding_mark.h"
#include "core/fail.h"
#include "core/structural_ops.h"
#include "encoding/cells.h"
#include "encoding/encoding.h"
#include "formats/csv/numbers.h"
#include "formats/csv/spellings.h"
#include "text/column_index.h"
#include "text/words.h"

namespace gradweave {

using detail::ColumnEncoding;
using detail::ColumnRole;
using detail::Encoding;

namespace {

bool is_target_column(const ColumnEncoding& column) {
  return column.role == ColumnRole::number_target || column.role == ColumnRole::class_target;
}

/// `out` is the column's first place in the first row, and `stride` the width of a row.
void encode_numbers(const ColumnEncoding& column, const Tensor& raw, float* out, int64_t stride) {
  const Tensor numbers = as_numbers(raw);
  const int64_t rows = raw.shape()[0];
  if (numbers.size() != rows * column.width())
    fail("it had {} numbers in each row in training, but now has the shape {}", column.width(), raw.shape());
  const double* next = numbers.values<double>().data();
  for (int64_t row = 0; row < rows; ++row) {
    for (float* place = out + row * stride; const auto& [mean, deviation, fill] : column.scalings) {
      const double value = *next++, scaled = ((std::isnan(value) ? fill : value) - mean) / deviation;
      if (!(std::abs(scaled) <= std::numeric_limits<float>::max()))
        fail("{} is too large for float32", value);
      *place++ = static_cast<float>(scaled);
    }
  }
}

void warn_if_respelled(const ColumnEncoding& column, const std::string& cell) {
  if (*column.has_warned || is_gap(cell)) return;
  const auto known = column.spellings.find(plain_spelling(cell_key(cell)));
  if (known == column.spellings.end() || column.has_warned->exchange(true)) return;
  warn(fmt::format("column {}: {} counts as an unknown category, but looks like {}; spell it as in training",
                   excerpt(column.name), excerpt(cell), excerpt(column.vocabulary[known->second])));
}

void encode_categories(const ColumnEncoding& column, const Tensor& raw, float* out, int64_t stride) {
  const Tensor cells = as_strings(raw);
  for (int64_t start = 0; const std::string& cell : cells.values<std::string>()) {
    const auto entry = column.places.find(cell_key(cell));
    out[start + (entry != column.places.end() ? entry->second : is_gap(cell) ? column.gap_place : 0)] = 1;
    if (entry == column.places.end()) warn_if_respelled(column, cell);
    start += stride;
  }
}

Tensor encode_texts(const ColumnEncoding& column, const Tensor& raw) {
  const Tensor cells = as_strings(raw);
  Tensor ids(DType::int32, {cells.size(), column.length});
  for (int32_t* row = ids.values<int32_t>().data(); const std::string& cell : cells.values<std::string>()) {
    int64_t length = 0;
    split_words(cell, [&](const std::string& word) {
      if (length == column.length) return;
      const auto entry = column.places.find(word);
      row[length++] = entry == column.places.end() ? 1 : entry->second;
    });
    row += column.length;
  }
  return ids;
}

Tensor encode_target(const ColumnEncoding& column, const Tensor& raw) {
  if (column.role == ColumnRole::number_target) return raw.dtype() == DType::string ? as_numbers(raw) : raw;
  const Tensor cells = as_strings(raw);
  std::vector<int32_t> labels;
  for (const std::string& cell : cells.values<std::string>()) {
    const auto entry = column.places.find(cell_key(cell));
    if (entry == column.places.end())
      fail("{} is none of the classes of the training data: {}", excerpt(cell), excerpts(column.vocabulary));
    labels.push_back(entry->second);
  }
  return Tensor::of({labels.size()}, labels);
}

class EncodedRows : public DataSource {
 public:
  EncodedRows(std::shared_ptr<const Encoding> encoding, Dataset raw, bool has_targets)
      : encoding_(std::move(encoding)), raw_(std::move(raw)), names_(encoding_->input_names) {
    const ColumnIndex index(raw_.names());
    std::vector<Source> targets, ignored;
    for (const ColumnEncoding& column : encoding_->columns) {
      if (!has_targets && is_target_column(column)) continue;
      const std::optional<size_t> place = index.find(column.name);
      const bool is_feature = !is_target_column(column) && column.role != ColumnRole::ignored;
      if (place)
        (is_feature ? sources_ : is_target_column(column) ? targets : ignored).push_back({&column, *place});
      if (!place && is_feature) {
        fail("the model takes raw columns by name, and the data has no column {}; it has {}",
             excerpt(column.name), excerpts(raw_.names()));
      }
    }
    targets.insert(targets.end(), ignored.begin(), ignored.end());
    for (const Source& source : targets) {
      sources_.push_back(source);
      names_.push_back(source.column->name);
    }
  }

  int64_t size() const override { return raw_.size(); }
  int default_prefetch() const override { return raw_.default_prefetch(); }
  std::vector<std::string> names() const override { return names_; }

  Batch read(std::span<const int64_t> rows, Random& random) const override {
    const Batch raw = raw_.read(rows, random);
    const int64_t width = encoding_->width;
    Tensor features(DType::float32, {rows.size(), width});
    Batch batch;
    if (width > 0) batch.push_back(features);
    for (float* out = features.values<float>().data(); const auto& [column, place] : sources_) {
      try {
        switch (column->role) {
          case ColumnRole::number: encode_numbers(*column, raw[place], out, width); break;
          case ColumnRole::category: encode_categories(*column, raw[place], out, width); break;
          case ColumnRole::text: batch.push_back(encode_texts(*column, raw[place])); break;
          case ColumnRole::ignored: batch.push_back(raw[place]); break;
          default: batch.push_back(encode_target(*column, raw[place]));
        }
      } catch (const Error& error) {
        fail("column {}: {}", excerpt(column->name), error.reason());
      }
      if (!rows.empty()) out += column->width();
    }
    return batch;
  }

 private:
  struct Source {
    const ColumnEncoding* column;
    size_t place;
  };

  std::shared_ptr<const Encoding> encoding_;
  Dataset raw_;
  std::vector<std::string> names_;
  std::vector<Source> sources_;
};

}  // namespace

Encoding::Encoding(std::vector<ColumnEncoding> learnt) : columns(std::move(learnt)) {
  for (ColumnEncoding& column : columns) {
    for (int32_t place = column.reserved_entries(); place < std::ssize(column.vocabulary); ++place) {
      column.places.emplace(column.vocabulary[place], place);
      if (column.role == ColumnRole::category)
        column.spellings.emplace(plain_spelling(column.vocabulary[place]), place);
      if (column.gap_place == 0 && is_gap(column.vocabulary[place])) column.gap_place = place;
    }
    width += column.width();
    if (column.role == ColumnRole::text)
      input_names.push_back(input_names.empty() ? "words" : fmt::format("words_{}", input_names.size()));
    if (is_target_column(column)) targets.push_back(column.name);
  }
  if (width > 0) input_names.insert(input_names.begin(), "encoded");
  if (input_names.empty()) fail("an encoder needs a column that is neither a target nor ignored");
}

std::optional<Encoder> Encoder::of(const Graph& graph) {
  for (const Node& node : graph.nodes()) {
    if (!node.attrs().contains(encoding_attr)) continue;
    const auto& fields = node.attrs().get<std::vector<std::string>>(encoding_attr);
    return Encoder(std::make_shared<Encoding>(detail::columns_described_by(fields)));
  }
  return {};
}

std::vector<Output> Encoder::inputs(const Graph& graph) const {
  if (of(graph)) fail("the graph has an encoder's inputs already; one encoder takes all columns");
  const OpDef& op = **std::ranges::find(structural_ops(), "Placeholder", &OpDef::type);
  // On each, since a frozen graph keeps only the inputs that it reads.
  const std::vector<std::string> learnt = detail::describe_columns(encoding_->columns);
  std::vector<Output> placeholders;
  const auto add = [&](DType dtype, int64_t width) {
    Attrs attrs{{"dtype", dtype}, {"shape", Shape{any, width}}, {encoding_attr, learnt}};
    const std::string name = encoding_->input_names[placeholders.size()] + '/';
    placeholders.push_back(graph.add(op, {}, std::move(attrs), name).output());
  };
  if (encoding_->width > 0) add(DType::float32, encoding_->width);
  for (const ColumnEncoding& column : encoding_->columns) {
    if (column.role == ColumnRole::text) add(DType::int32, column.length);
  }
  return placeholders;
}

Dataset Encoder::operator()(const Dataset& raw) const {
  return Dataset(std::make_shared<EncodedRows>(encoding_, raw, true));
}

Dataset Encoder::without_targets(const Dataset& raw) const {
  return Dataset(std::make_shared<EncodedRows>(encoding_, raw, false));
}

const std::vector<std::string>& Encoder::targets() const { return encoding_->targets; }

const std::vector<std::string>& Encoder::vocabulary(std::string_view column) const {
  std::vector<std::string> names;
  for (const ColumnEncoding& known : encoding_->columns)
    names.push_back(known.vocabulary.empty() ? "" : known.name);
  if (const std::optional<size_t> place = ColumnIndex(names).find(column))
    return encoding_->columns[*place].vocabulary;
  std::erase(names, "");
  fail(
      "the column {} has no vocabulary; {} have. A column of numbers gets one if it is listed in "
      "'categories'",
      excerpt(column), excerpts(names));
}

}  // namespace gradweave
