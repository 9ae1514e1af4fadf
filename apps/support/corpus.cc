#include "support/corpus.h"

#include <fmt/core.h>
#include <gradweave/data.h>

#include <climits>
#include <clocale>
#include <cwchar>
#include <cwctype>
#include <numeric>
#include <unordered_map>

namespace gradweave::apps {
namespace {

/// While it lives, this thread's C library reads UTF-8 and knows the letters of all scripts, whatever the
/// user's locale is.
class UnicodeLocale {
 public:
  UnicodeLocale() : own_(newlocale(LC_CTYPE_MASK, "C.UTF-8", nullptr)) {
    if (!own_) throw Error("this system lacks the locale C.UTF-8, which tells letters from other signs");
    outer_ = uselocale(own_);
  }
  UnicodeLocale(const UnicodeLocale&) = delete;
  UnicodeLocale& operator=(const UnicodeLocale&) = delete;
  ~UnicodeLocale() {
    uselocale(outer_);
    freelocale(own_);
  }

 private:
  locale_t own_;
  locale_t outer_;
};

/// `text` is valid UTF-8.
template <class Visit>
void for_each_word(std::string_view text, const Visit& visit) {
  const UnicodeLocale locale;
  const wctype_t accent = std::wctype("combining");
  std::string word;
  bool has_digit = false;
  const auto end_word = [&] {
    if (!word.empty() && !has_digit) visit(word);
    word.clear();
    has_digit = false;
  };
  while (!text.empty()) {
    wchar_t sign = 0;
    const size_t length = std::mbrtowc(&sign, text.data(), text.size(), nullptr);
    text.remove_prefix(length == 0 || length > text.size() ? 1 : length);
    if (std::iswalnum(sign) == 0 && (word.empty() || std::iswctype(sign, accent) == 0)) {
      end_word();
      continue;
    }
    has_digit |= std::iswdigit(sign) != 0;
    std::array<char, MB_LEN_MAX> lower{};
    word.append(lower.data(), std::wcrtomb(lower.data(), static_cast<wchar_t>(std::towlower(sign)), nullptr));
  }
  end_word();
}

}  // namespace

Corpus read_corpus(const std::filesystem::path& path, size_t max_words) {
  Corpus all;
  std::unordered_map<std::string, int32_t> numbers;
  for_each_word(read_text(path), [&](const std::string& word) {
    const auto [entry, is_new] = numbers.try_emplace(word, all.words.size());
    if (is_new) {
      all.words.push_back(word);
      all.counts.push_back(0);
    }
    ++all.counts[entry->second];
    all.text.push_back(entry->second);
  });
  if (all.words.size() < 2) {
    throw Error(fmt::format("'{}' has {}, and it takes at least two different words to learn from",
                            path.string(),
                            all.words.empty() ? "no words" : "only the word '" + all.words[0] + "'"));
  }

  std::vector<int32_t> by_count(all.words.size());
  std::iota(by_count.begin(), by_count.end(), 0);
  std::ranges::stable_sort(by_count, std::greater(), [&](int32_t word) { return all.counts[word]; });
  by_count.resize(std::min(by_count.size(), max_words));
  Corpus kept;
  std::vector<int32_t> ranks(all.words.size(), -1);
  for (const int32_t word : by_count) {
    ranks[word] = static_cast<int32_t>(kept.words.size());
    kept.words.push_back(all.words[word]);
    kept.counts.push_back(all.counts[word]);
  }
  for (const int32_t word : all.text) {
    if (ranks[word] >= 0) kept.text.push_back(ranks[word]);
  }
  return kept;
}

}  // namespace gradweave::apps
