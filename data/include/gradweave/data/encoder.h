// Preprocessing for tables and texts, which is learnt from the training data and travels with the model.
#pragma once

#include <gradweave/core/graph.h>
#include <gradweave/data/dataset.h>

namespace gradweave {

namespace detail {
struct Encoding;
}

/// A column that is listed nowhere is a feature: a number if it holds numbers, and else a category.
struct EncoderOptions {
  /// What the model is to predict. Numbers stay as they are, and words are numbered in sorted order.
  std::vector<std::string> targets = {};
  /// Columns that are no features, such as names or the rows' weights.
  std::vector<std::string> ignore = {};
  /// Categories, even if they hold numbers or have a different value in most rows.
  std::vector<std::string> categories = {};
  std::vector<std::string> texts = {};
  /// For the gaps in columns of numbers. By default, the column's mean.
  std::map<std::string, double> fill = {};

  /// The most frequent categories or words of a column are kept, if they occur `min_count` times. The others
  /// are unknown.
  int64_t max_categories = 1000;
  int64_t max_words = 20000;
  int64_t min_count = 1;
  /// Texts are cut or padded to this many words. By default, to the longest in the training data.
  int64_t text_length = 0;
};

/// Turns raw columns into a network's inputs. It is a cheap handle, and never changes.
///
///  - Numbers and categories make up the input "encoded", float32 [rows, width], in the columns' order. A
///    number is brought to mean 0 and variance 1, in float64. A category is one-hot, with a first place for
///    all unknown ones. A gap is a category like any other.
///  - Each text is an input of int32 [rows, length]: "words", "words_1" and so on. A word is a run of letters
///    and digits, in lower case. 0 pads, 1 is any unknown word, and the others follow by frequency.
///
/// A model whose inputs come from here encodes all data itself, also after it was frozen and saved.
class Encoder {
 public:
  /// Learns from all rows of `train`, a part at a time.
  Encoder(const Dataset& train, const EncoderOptions& options);
  /// The one that made the graph's inputs, if any did.
  static std::optional<Encoder> of(const Graph& graph);

  /// Adds a placeholder for each input, which carries all that was learnt.
  std::vector<Output> inputs(const Graph& graph) const;
  /// The inputs, then the targets that `raw` has, and then the ignored columns that it has. Columns are found
  /// by name, in either letter case. The work is done batch by batch.
  Dataset operator()(const Dataset& raw) const;
  /// The same for predicting, whatever the targets' columns hold.
  Dataset without_targets(const Dataset& raw) const;

  const std::vector<std::string>& targets() const;
  /// What each number stands for in a category, a text or a target of words. Its size is the number of rows
  /// of a text's Embedding, or of a target's classes.
  const std::vector<std::string>& vocabulary(std::string_view column) const;

 private:
  explicit Encoder(std::shared_ptr<const detail::Encoding> encoding) : encoding_(std::move(encoding)) {}

  std::shared_ptr<const detail::Encoding> encoding_;
};

}  // namespace gradweave
