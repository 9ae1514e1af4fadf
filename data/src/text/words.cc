#include "text/words.h"

#include <utf8.h>

#include <clocale>
#include <cwctype>

#include "core/fail.h"
#include "core/text.h"

namespace gradweave {
namespace {

/// The lower case of a letter, a digit or an accent, and 0 for any other sign.
uint32_t lower_word_sign(uint32_t sign) {
  static const locale_t unicode = newlocale(LC_CTYPE_MASK, "C.UTF-8", nullptr);
  if (!unicode) fail("this system lacks the locale C.UTF-8, which tells letters from other signs");
  static const wctype_t accent = wctype_l("combining", unicode);
  const bool belongs = iswalnum_l(sign, unicode) != 0 || (accent && iswctype_l(sign, accent, unicode) != 0);
  return belongs ? towlower_l(sign, unicode) : 0;
}

}  // namespace

void split_words(std::string_view text, const std::function<void(const std::string&)>& visit) {
  const std::string valid = valid_utf8(text);
  std::string word;
  for (auto next = valid.begin(); next != valid.end();) {
    const uint32_t sign = utf8::unchecked::next(next);
    if (sign >= 'A' && sign <= 'Z') {
      word += static_cast<char>(sign - 'A' + 'a');
    } else if ((sign >= 'a' && sign <= 'z') || (sign >= '0' && sign <= '9')) {
      word += static_cast<char>(sign);
    } else if (const uint32_t lower = sign < 128 ? 0 : lower_word_sign(sign)) {
      utf8::unchecked::append(lower, std::back_inserter(word));
    } else if (!word.empty()) {
      visit(word);
      word.clear();
    }
  }
  if (!word.empty()) visit(word);
}

}  // namespace gradweave
