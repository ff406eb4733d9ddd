#include "jinja/methods.h"

#include <array>
#include <functional>

#include "jinja/access.h"
#include "jinja/builtin.h"
#include "jinja/formatting.h"
#include "jinja/operators.h"
#include "jinja/strings.h"
#include "text/utf8.h"

namespace treadle::jinja {
namespace {

class BoundFunction final : public Object {
 public:
  BoundFunction(Builtin function, Value self) : function_(function), self_(std::move(self)) {}

  std::string_view type_name() const override { return "a function"; }
  bool is_callable() const override { return true; }
  Value call(const Arguments& arguments) override { return function_(self_, arguments); }
  int depth() const override { return self_.depth(); }

 private:
  Builtin function_;
  Value self_;
};

// The part of a string that a search's optional start and end leave.
Value searched_part(const Value& self, const Arguments& arguments) {
  if (arguments.positional.size() < 2) return self;
  return get_slice(self, arguments.get(1, "start"), arguments.get(2, "end"), Value::none());
}

template <Side kSide>
Value strip_method(const Value& self, const Arguments& arguments) {
  return {strip(self.text(), kSide, arguments.get(0, "chars")), self.kind()};
}

template <Side kSide>
Value split_method(const Value& self, const Arguments& arguments) {
  return split(self.text(), arguments.get(0, "sep"), arguments.get(1, "maxsplit", -1).integer(), kSide);
}

template <Side kSide>
Value pad_method(const Value& self, const Arguments& arguments) {
  return pad(self.text(), arguments.need(0, "width").integer(), kSide, arguments.get(1, "fillchar", " ").text());
}

template <Side kSide>
Value has_affix(const Value& self, const Arguments& arguments) {
  const Value part = searched_part(self, arguments);
  const Value& affixes = arguments.need(0, "affix");
  const auto matches = [&](const Value& affix) {
    return kSide == Side::kLeft ? part.bytes().starts_with(affix.bytes()) : part.bytes().ends_with(affix.bytes());
  };
  return affixes.is(Kind::kTuple) ? std::ranges::any_of(affixes.items(), matches) : matches(affixes);
}

template <Side kSide>
Value remove_affix(const Value& self, const Arguments& arguments) {
  if (!has_affix<kSide>(self, arguments).is_true()) return self;
  const size_t size = arguments.need(0, "affix").bytes().size();
  return self.text().substr(kSide == Side::kLeft ? size : 0, self.bytes().size() - size);
}

template <Side kSide, bool kMustExist>
Value find_part(const Value& self, const Arguments& arguments) {
  const Value part = searched_part(self, arguments);
  const std::string_view sought = arguments.need(0, "sub").bytes();
  const size_t offset = kSide == Side::kLeft ? find_first(part.bytes(), sought) : find_last(part.bytes(), sought);
  require(!kMustExist || offset != std::string::npos, "the substring is not found");
  if (offset == std::string::npos) return -1;
  const Value start = arguments.get(1, "start");
  const int64_t skipped = start.is(Kind::kNone) ? 0 : length(get_slice(self, 0, start, Value::none()));
  return skipped + count_characters(part.bytes().substr(0, offset));
}

template <Side kSide>
Value partition(const Value& self, const Arguments& arguments) {
  Items parts = split(self.text(), arguments.need(0, "sep").text(), 1, kSide);
  if (parts.size() == 1) return {kSide == Side::kLeft ? Items{self, "", ""} : Items{"", "", self}, Kind::kTuple};
  const MarkedText middle = self.text().substr(parts[0].bytes().size(), arguments.need(0, "sep").bytes().size());
  return {Items{parts[0], middle, parts[1]}, Kind::kTuple};
}

template <Case kCase>
Value case_method(const Value& self, const Arguments& /*arguments*/) {
  return {change_case(self.text(), kCase), self.kind()};
}

int64_t count_matching(std::string_view text, bool (*matches)(char32_t)) {
  int64_t count = 0;
  for (; !text.empty(); text.remove_prefix(first_character(text).size)) count += matches(first_character(text).code);
  return count;
}

template <bool (*kMatches)(char32_t)>
Value is_all(const Value& self, const Arguments& /*arguments*/) {
  return self.is_true() && count_matching(self.bytes(), kMatches) == length(self);
}

template <bool (*kWanted)(char32_t), bool (*kUnwanted)(char32_t)>
Value is_only(const Value& self, const Arguments& /*arguments*/) {
  return count_matching(self.bytes(), kWanted) > 0 && count_matching(self.bytes(), kUnwanted) == 0;
}

bool is_letter_or_digit(char32_t code) { return is_letter(code) || is_digit(code); }

Value count_parts(const Value& self, const Arguments& arguments) {
  const Value part = searched_part(self, arguments);
  const Value& sought = arguments.need(0, "sub");
  return sought.bytes().empty() ? length(part) + 1 : std::ssize(split(part.text(), sought, -1, Side::kLeft)) - 1;
}

Value fill_with_zeros(const Value& self, const Arguments& arguments) {
  const size_t sign = self.bytes().starts_with('-') || self.bytes().starts_with('+') ? 1 : 0;
  const int64_t width = std::max<int64_t>(arguments.need(0, "width").integer(), 0) - static_cast<int64_t>(sign);
  return self.text().substr(0, sign).append(pad(self.text().substr(sign), width, Side::kLeft, MarkedText("0")));
}

Value replace_method(const Value& self, const Arguments& arguments) {
  return replace(self.text(), arguments.need(0, "old").bytes(), arguments.need(1, "new").text(),
                 arguments.get(2, "count", -1).integer());
}

Value join_method(const Value& self, const Arguments& arguments) {
  return join(arguments.need(0, "iterable").iterate(), self.text());
}

Value lines_method(const Value& self, const Arguments& arguments) {
  return split_lines(self.text(), arguments.get(0, "keepends").is_true());
}

Value format_method(const Value& self, const Arguments& arguments) { return format_braces(self.text(), arguments); }

constexpr auto kStringMethods = std::to_array<NamedBuiltin>({
    {"strip", strip_method<Side::kBoth>},
    {"lstrip", strip_method<Side::kLeft>},
    {"rstrip", strip_method<Side::kRight>},
    {"startswith", has_affix<Side::kLeft>},
    {"endswith", has_affix<Side::kRight>},
    {"removeprefix", remove_affix<Side::kLeft>},
    {"removesuffix", remove_affix<Side::kRight>},
    {"split", split_method<Side::kLeft>},
    {"rsplit", split_method<Side::kRight>},
    {"splitlines", lines_method},
    {"partition", partition<Side::kLeft>},
    {"rpartition", partition<Side::kRight>},
    {"replace", replace_method},
    {"join", join_method},
    {"format", format_method},
    {"find", find_part<Side::kLeft, false>},
    {"rfind", find_part<Side::kRight, false>},
    {"index", find_part<Side::kLeft, true>},
    {"rindex", find_part<Side::kRight, true>},
    {"count", count_parts},
    {"lower", case_method<Case::kLower>},
    {"casefold", case_method<Case::kLower>},
    {"upper", case_method<Case::kUpper>},
    {"swapcase", case_method<Case::kSwapped>},
    {"capitalize", case_method<Case::kCapitalized>},
    {"title", case_method<Case::kTitle>},
    {"center", pad_method<Side::kBoth>},
    {"ljust", pad_method<Side::kRight>},
    {"rjust", pad_method<Side::kLeft>},
    {"zfill", fill_with_zeros},
    {"isspace", is_all<is_space>},
    {"isalpha", is_all<is_letter>},
    {"isalnum", is_all<is_letter_or_digit>},
    {"isdigit", is_all<is_digit>},
    {"isdecimal", is_all<is_digit>},
    {"isnumeric", is_all<is_digit>},
    {"islower", is_only<is_lower, is_upper>},
    {"isupper", is_only<is_upper, is_lower>},
});

Value copy_method(const Value& self, const Arguments& /*arguments*/) { return self; }

Value count_items(const Value& self, const Arguments& arguments) {
  return std::ranges::count_if(self.items(), std::bind_front(equal, arguments.need(0, "value")));
}

Value find_item(const Value& self, const Arguments& arguments) {
  const auto found = std::ranges::find_if(self.items(), std::bind_front(equal, arguments.need(0, "value")));
  require(found != self.items().end(), "the item is not in the list");
  return found - self.items().begin();
}

constexpr auto kListMethods =
    std::to_array<NamedBuiltin>({{"copy", copy_method}, {"count", count_items}, {"index", find_item}});

Value get_method(const Value& self, const Arguments& arguments) {
  const Value* found = self.find(arguments.need(0, "key"));
  return found == nullptr ? arguments.get(1, "default") : *found;
}

Value keys_method(const Value& self, const Arguments& /*arguments*/) { return {self.iterate(), Kind::kView}; }
Value items_method(const Value& self, const Arguments& /*arguments*/) { return {pairs_of(self), Kind::kView}; }

Value values_method(const Value& self, const Arguments& /*arguments*/) {
  Items values;
  for (const auto& entry : self.entries()) values.push_back(entry.second);
  return {std::move(values), Kind::kView};
}

constexpr auto kDictMethods = std::to_array<NamedBuiltin>({{"get", get_method},
                                                           {"keys", keys_method},
                                                           {"items", items_method},
                                                           {"values", values_method},
                                                           {"copy", copy_method}});

bool would_change(const Value& self, std::string_view name) {
  static constexpr auto kOfDicts = std::to_array<std::string_view>({"clear", "pop", "popitem", "setdefault", "update"});
  static constexpr auto kOfLists =
      std::to_array<std::string_view>({"append", "clear", "extend", "insert", "pop", "remove", "reverse", "sort"});
  return self.is(Kind::kDict) ? std::ranges::contains(kOfDicts, name)
                              : self.is(Kind::kList) && std::ranges::contains(kOfLists, name);
}

}  // namespace

Value bind(Builtin function, Value self) { return {std::make_shared<BoundFunction>(function, std::move(self))}; }

std::optional<Value> find_method(const Value& self, const Value& name) {
  const Builtin method = self.is(Kind::kDict) ? find_builtin(kDictMethods, name.bytes())
                         : self.is_string()   ? find_builtin(kStringMethods, name.bytes())
                         : self.is_array()    ? find_builtin(kListMethods, name.bytes())
                                              : nullptr;
  if (method != nullptr) return bind(method, self);
  if (!would_change(self, name.bytes())) return std::nullopt;
  return Value::undefined(MarkedText(fmt::format("{}, which would change {},", name.bytes(), self.type_name())));
}

Items pairs_of(const Value& dict) {
  Items pairs;
  for (const auto& [key, value] : dict.entries()) pairs.emplace_back(Items{key, value}, Kind::kTuple);
  return pairs;
}

}  // namespace treadle::jinja
