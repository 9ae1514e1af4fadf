#pragma once

#include <cstdint>
#include <filesystem>
#include <string>
#include <vector>

namespace gradweave::apps {

/// A text as numbered words.
struct Corpus {
  /// In lower case, the most frequent first, and how often each occurs.
  std::vector<std::string> words;
  std::vector<int64_t> counts;
  /// The text as places in `words`, without the words that are too rare to be among them.
  std::vector<int32_t> text;
};

/// A word is a run of letters, of any script; one with a digit in it is left out. Keeps the `max_words` most
/// frequent, and throws if the text has fewer than two different ones.
Corpus read_corpus(const std::filesystem::path& path, size_t max_words);

}  // namespace gradweave::apps
