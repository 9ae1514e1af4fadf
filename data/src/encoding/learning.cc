// One pass over the training data, in parts, so that it may be larger than memory.
#include <cmath>
#include <unordered_map>
#include <utility>

#include "core/fail.h"
#include "encoding/cells.h"
#include "encoding/encoding.h"
#include "formats/csv/numbers.h"
#include "formats/csv/spellings.h"
#include "text/column_index.h"
#include "text/words.h"

namespace gradweave {
namespace {

using detail::ColumnEncoding;
using detail::ColumnRole;

/// Welford's method, which loses nothing to a large mean.
struct RunningMoments {
  double count = 0;
  double mean = 0;
  double squares = 0;

  void add(double value) {
    const double distance = value - mean;
    mean += distance / ++count;
    squares += distance * (value - mean);
  }
};

/// What stands around the number in "$1,200", "45%" or "3.5 kg". Nothing for "A4" or "level 2".
std::string unit_of(std::string_view cell) {
  const size_t begin = cell.find_first_of("0123456789"), end = cell.find_last_of("0123456789") + 1;
  if (begin == std::string_view::npos || !is_number(cell.substr(begin, end - begin))) return "";
  std::string before = lower_case(cell.substr(0, begin));
  std::erase_if(before, [](char sign) { return sign == '-' || sign == '+'; });
  const bool is_name = std::ranges::any_of(before, [](char sign) { return sign >= 'a' && sign <= 'z'; });
  return is_name ? "" : before.append(cell.substr(end));
}

class ColumnLearner {
 public:
  /// Without a `role`, the first part's dtype decides it.
  ColumnLearner(std::string name, std::optional<ColumnRole> role, bool is_target,
                const EncoderOptions& options)
      : name_(std::move(name)), role_(role), is_guessed_(!role), is_target_(is_target), options_(options) {}

  void see(const Tensor& part) {
    if (!role_ && part.dtype() == DType::string)
      role_ = is_target_ ? ColumnRole::class_target : ColumnRole::category;
    if (!role_) role_ = is_target_ ? ColumnRole::number_target : ColumnRole::number;
    if (role_ == ColumnRole::number) return see_numbers(as_numbers(part));
    if (role_ == ColumnRole::number_target || role_ == ColumnRole::ignored) return;
    const Tensor cells = as_strings(part);
    for (const std::string& cell : cells.values<std::string>()) {
      if (role_ != ColumnRole::text) {
        see_category(cell);
        continue;
      }
      int64_t length = 0;
      split_words(cell, [&](const std::string& word) { ++counts_[word], ++length; });
      longest_ = std::max(longest_, length);
    }
  }

  ColumnEncoding finish(std::optional<double> fill) const {
    ColumnEncoding column{name_, role_.value_or(ColumnRole::ignored)};
    if (fill && (role_ != ColumnRole::number || !std::isfinite(*fill)))
      fail("'fill' takes a finite number, and is for features that are numbers");
    if (is_guessed_) refuse_doubtful_categories();
    if (role_ == ColumnRole::number) {
      for (const RunningMoments& seen : moments_) {
        if (seen.count == 0) fail("it has nothing but gaps; list it in 'ignore'");
        const double deviation = std::sqrt(seen.squares / seen.count);
        if (!std::isfinite(deviation)) fail("its numbers are too large to be squared");
        column.scalings.push_back({seen.mean, deviation > 0 ? deviation : 1, fill.value_or(seen.mean)});
      }
    } else if (role_ == ColumnRole::category) {
      column.vocabulary = most_frequent({"[UNK]"}, options_.max_categories);
      const std::vector<std::string> keys = sorted_keys();
      warn_of_spellings(keys, "categories");
      warn_of_units(keys);
    } else if (role_ == ColumnRole::text) {
      if (longest_ == 0) fail("it has no words");
      column.vocabulary = most_frequent({"", "[UNK]"}, options_.max_words);
      column.length = options_.text_length > 0 ? options_.text_length : longest_;
    } else if (role_ == ColumnRole::class_target) {
      column.vocabulary = sorted_classes();
    }
    return column;
  }

 private:
  void see_category(std::string_view cell) {
    const std::string key = cell_key(cell);
    ++counts_[key];
    const std::string& first = spellings_.try_emplace(key, trim(cell)).first->second;
    if (first == trim(cell) || std::exchange(has_warned_, true)) return;
    warn(
        fmt::format("column {}: {} and {} are one number, and so one category; if they are codes, put a "
                    "letter before each",
                    excerpt(name_), excerpt(first), excerpt(cell)));
  }

  void see_numbers(const Tensor& part) {
    const std::span<const double> values = part.values<double>();
    const size_t width = values.size() / part.shape()[0];
    if (width == 0 || (!moments_.empty() && moments_.size() != width))
      fail("its rows must be of one size and not empty, but some have the shape {}", part.shape());
    moments_.resize(width);
    for (size_t index = 0; index < values.size(); ++index) {
      if (!std::isnan(values[index])) moments_[index % width].add(values[index]);
    }
  }

  /// One stray word would turn numbers into categories in silence, and names would be learnt by heart.
  void refuse_doubtful_categories() const {
    int64_t numbers = 0, words = 0;
    std::string first_word;
    for (const auto& [key, count] : counts_) {
      if (is_gap(key)) continue;
      (is_number(key) ? numbers : words) += count;
      if (!is_number(key) && (first_word.empty() || key < first_word)) first_word = key;
    }
    constexpr int64_t enough_to_tell = 50;
    if (numbers + words >= enough_to_tell && 2 * std::ssize(counts_) > numbers + words && !is_target_ &&
        (words == 0 || words >= numbers)) {
      fail("most of its values differ, as names or texts do; list it in 'ignore', 'texts' or 'categories'");
    }
    if (numbers > words) {
      fail("it holds mostly numbers, but {}; mend that, or list it in 'categories'",
           words > 0 ? "also " + excerpt(first_word) : "as strings");
    }
  }

  std::vector<std::string> sorted_keys() const {
    std::vector<std::string> keys;
    for (const auto& [key, count] : counts_) keys.push_back(key);
    std::ranges::sort(keys);
    return keys;
  }

  void warn_of_spellings(const std::vector<std::string>& keys, std::string_view what) const {
    if (const auto twins = find_respelling(keys)) {
      warn(fmt::format("column {}: {} and {} are two {}, but look like one", excerpt(name_),
                       excerpt(twins->first), excerpt(twins->second), what));
    }
  }

  void warn_of_units(std::vector<std::string> keys) const {
    std::erase_if(keys, is_gap);
    if (!is_guessed_ || keys.size() < 3) return;
    const std::string unit = unit_of(keys[0]);
    if (unit.empty() ||
        !std::ranges::all_of(keys, [&](const std::string& key) { return unit_of(key) == unit; }))
      return;
    warn(fmt::format(
        "column {} is taken for categories, but {} and its like seem to be numbers with a unit; take "
        "that off, or list the column in 'categories'",
        excerpt(name_), excerpt(keys[0])));
  }

  /// Equally frequent ones come in falling order, as in Keras.
  std::vector<std::string> most_frequent(std::vector<std::string> reserved, int64_t most) const {
    std::vector<std::pair<int64_t, std::string_view>> ranked;
    for (const auto& [key, count] : counts_) {
      if (count >= options_.min_count) ranked.emplace_back(count, key);
    }
    std::ranges::sort(ranked, std::greater());
    ranked.resize(std::min(std::ssize(ranked), most));
    for (const auto& entry : ranked) reserved.emplace_back(entry.second);
    return reserved;
  }

  std::vector<std::string> sorted_classes() const {
    if (counts_.contains(""))
      fail("a target cannot have gaps, and it has {}; leave those rows out", counts_.at(""));
    std::vector<std::string> classes = sorted_keys();
    if (const auto gap = std::ranges::find_if(classes, is_gap); gap != classes.end() && is_guessed_) {
      fail("{} may be a gap; leave those rows out, or list the target in 'categories' too if it is a class",
           excerpt(*gap));
    }
    warn_of_spellings(classes, "classes");
    // Classes that are numbers go by value, so that 10 follows 9.
    const auto value_of = [](const std::string& key) {
      return parse_number(key, '.').value_or(CellNumber{}).real;
    };
    if (std::ranges::all_of(classes, is_number)) std::ranges::stable_sort(classes, {}, value_of);
    return classes;
  }

  std::string name_;
  std::optional<ColumnRole> role_;
  bool is_guessed_;
  bool is_target_;
  const EncoderOptions& options_;
  std::vector<RunningMoments> moments_;
  std::unordered_map<std::string, int64_t> counts_;
  /// The first that each category had.
  std::unordered_map<std::string, std::string> spellings_;
  bool has_warned_ = false;
  int64_t longest_ = 0;
};

using PlaceOf = std::function<size_t(const std::string& name)>;

/// One for each of the data's columns.
std::vector<ColumnLearner> make_learners(const Dataset& train, const PlaceOf& listed_place,
                                         const EncoderOptions& options) {
  const std::vector<std::string>& names = train.names();
  std::vector<bool> is_target(names.size());
  std::vector<std::optional<ColumnRole>> roles(names.size());
  for (const std::string& name : options.targets) {
    const size_t place = listed_place(name);
    if (is_target[place]) fail("the target {} is listed twice", excerpt(name));
    is_target[place] = true;
  }
  for (const auto& [list, role] : {std::pair{&options.ignore, ColumnRole::ignored},
                                   {&options.categories, ColumnRole::category},
                                   {&options.texts, ColumnRole::text}}) {
    for (const std::string& name : *list) {
      const size_t place = listed_place(name);
      if (roles[place] || (is_target[place] && role != ColumnRole::category))
        fail("the column {} is listed twice in the encoder's options", excerpt(name));
      roles[place] = is_target[place] ? ColumnRole::class_target : role;
    }
  }
  std::vector<ColumnLearner> learners;
  for (const std::string& name : names) {
    const size_t place = listed_place(name);
    learners.emplace_back(name, roles[place], is_target[place], options);
  }
  return learners;
}

std::vector<ColumnEncoding> learn_columns(const Dataset& train, const EncoderOptions& options) {
  if (train.size() == 0) fail("an encoder needs rows to learn from");
  if (std::min({options.max_categories, options.max_words, options.min_count}) < 1 || options.text_length < 0)
    fail(
        "an encoder's max_categories, max_words and min_count must be positive, and text_length not "
        "negative");
  const PlaceOf listed_place = [&, index = ColumnIndex(train.names())](const std::string& name) {
    const std::optional<size_t> place = index.find(name);
    if (!place) fail("the data has no column {}; it has {}", excerpt(name), excerpts(train.names()));
    return *place;
  };
  std::vector<ColumnLearner> learners = make_learners(train, listed_place, options);
  std::vector<std::optional<double>> fills(learners.size());
  for (const auto& [name, fill] : options.fill) fills[listed_place(name)] = fill;
  const auto for_each_column = [&](const auto& work) {
    for (size_t place = 0; place < learners.size(); ++place) {
      try {
        work(place);
      } catch (const Error& error) {
        fail("column {}: {}", excerpt(train.names()[place]), error.reason());
      }
    }
  };
  for (BatchStream parts(train, {.size = 1024, .shuffle = false}); parts.place().epoch == 0;) {
    const Batch part = parts.next_batch();
    for_each_column([&](size_t place) { learners[place].see(part[place]); });
  }
  std::vector<ColumnEncoding> columns;
  for_each_column([&](size_t place) { columns.push_back(learners[place].finish(fills[place])); });

  // The targets go last, in the order in which they were listed.
  for (const std::string& name : options.targets) {
    const auto target = std::ranges::find(columns, train.names()[listed_place(name)], &ColumnEncoding::name);
    std::rotate(target, target + 1, columns.end());
  }
  return columns;
}

}  // namespace

Encoder::Encoder(const Dataset& train, const EncoderOptions& options)
    : Encoder(std::make_shared<detail::Encoding>(learn_columns(train, options))) {}

}  // namespace gradweave
