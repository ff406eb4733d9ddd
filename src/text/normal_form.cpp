#include "text/normal_form.h"

#include <utf8proc.h>

#include <algorithm>
#include <array>
#include <cassert>
#include <vector>

#include "text/utf8.h"

namespace treadle {
namespace {

using Codes = std::vector<utf8proc_int32_t>;

constexpr size_t kLongestDecomposition = 18;  // U+FDFA

bool is_ascii(char byte) { return static_cast<unsigned char>(byte) < 0x80; }
int combining_class(utf8proc_int32_t code) { return utf8proc_get_property(code)->combining_class; }

utf8proc_option_t options_for(NormalForm form) {
  const bool composes = form == NormalForm::kNfc || form == NormalForm::kNfkc;
  const bool compatible = form == NormalForm::kNfkc || form == NormalForm::kNfkd;
  return static_cast<utf8proc_option_t>(UTF8PROC_STABLE | (composes ? UTF8PROC_COMPOSE : UTF8PROC_DECOMPOSE) |
                                        (compatible ? UTF8PROC_COMPAT : 0));
}

void decompose(std::string_view text, utf8proc_option_t options, Codes& codes) {
  std::array<utf8proc_int32_t, kLongestDecomposition> parts{};
  while (!text.empty()) {
    const Character character = first_character(text);
    const auto count = utf8proc_decompose_char(static_cast<utf8proc_int32_t>(character.code), parts.data(),
                                               parts.size(), options, nullptr);
    assert(count > 0 && count <= std::ssize(parts));
    codes.insert(codes.end(), parts.begin(), parts.begin() + count);
    text.remove_prefix(character.size);
  }
}

// utf8proc_map would do this with a bubble sort, in quadratic time on a long run of combining marks.
void order_marks(Codes& codes) {
  for (auto run = codes.begin(); run != codes.end();) {
    const auto end = std::find_if(run + 1, codes.end(), [](auto code) { return combining_class(code) == 0; });
    if (end - run > 1) std::ranges::stable_sort(run, end, {}, combining_class);
    run = end;
  }
}

}  // namespace

std::string to_normal_form(std::string_view text, NormalForm form) {
  if (form == NormalForm::kNone) return std::string(text);
  const utf8proc_option_t options = options_for(form);
  std::string result;
  Codes codes;
  // ASCII is the same in every form, except that its last letter may combine with what follows.
  for (const auto* at = text.begin(); at != text.end();) {
    const auto* other = std::find_if_not(at, text.end(), is_ascii);
    const auto* start = other == at ? at : other - 1;
    result.append(at, start);
    at = std::find_if(other, text.end(), is_ascii);
    codes.clear();
    decompose({start, at}, options, codes);
    order_marks(codes);
    codes.push_back(0);  // Room for the terminator: utf8proc_reencode writes its UTF-8 over the codes.
    const auto size = utf8proc_reencode(codes.data(), std::ssize(codes) - 1, options);
    result.append(reinterpret_cast<const char*>(codes.data()), static_cast<size_t>(size));
  }
  return result;
}

}  // namespace treadle
