// The filters for lists and dicts.
#include <array>

#include "jinja/access.h"
#include "jinja/builtin.h"
#include "jinja/methods.h"
#include "jinja/operators.h"
#include "jinja/printing.h"
#include "jinja/strings.h"

namespace treadle::jinja {
namespace {

Value generator(Items items) { return {std::move(items), Kind::kGenerator}; }

// What an item is ordered by.
Value sort_key(const Value& item, const Value& attribute, bool minds_case) {
  const Value key = get_path(item, attribute);
  return key.is_string() && !minds_case ? change_case(key.text(), Case::kLower) : key;
}

// Each item after its key. `attribute` may name several, with commas between them.
Entries sorted_with_keys(const Items& items, const Value& attribute, bool minds_case, bool reverses) {
  const Items paths = attribute.is_string() ? split(attribute.text(), ",", -1, Side::kLeft) : Items{attribute};
  Entries keyed;
  for (const Value& item : items) {
    Items key;
    for (const Value& path : paths) key.push_back(sort_key(item, path, minds_case));
    keyed.emplace_back(std::move(key), item);
  }
  std::ranges::stable_sort(keyed, [&](const auto& left, const auto& right) {
    return reverses ? less(right.first, left.first) : less(left.first, right.first);
  });
  return keyed;
}

Items without_keys(const Entries& keyed) {
  Items items;
  for (const auto& entry : keyed) items.push_back(entry.second);
  return items;
}

Value sort_filter(const Value& self, const Arguments& arguments) {
  return without_keys(sorted_with_keys(self.iterate(), arguments.get(2, "attribute"),
                                       arguments.get(1, "case_sensitive").is_true(),
                                       arguments.get(0, "reverse").is_true()));
}

Value dictsort_filter(const Value& self, const Arguments& arguments) {
  const Value by = arguments.get(1, "by", "key");
  require(by.bytes() == "key" || by.bytes() == "value", "dictsort sorts by key or by value");
  return without_keys(sorted_with_keys(pairs_of(self), by.bytes() == "key" ? 0 : 1,
                                       arguments.get(0, "case_sensitive").is_true(),
                                       arguments.get(2, "reverse").is_true()));
}

Value groupby_filter(const Value& self, const Arguments& arguments) {
  const Value& attribute = arguments.need(0, "attribute");
  const Entries keyed =
      sorted_with_keys(self.iterate(), attribute, arguments.get(2, "case_sensitive").is_true(), false);
  Items groups;
  for (auto start = keyed.begin(); start != keyed.end();) {
    const auto end =
        std::find_if(start + 1, keyed.end(), [&](const auto& next) { return !equal(next.first, start->first); });
    groups.emplace_back(Items{get_path(start->second, attribute), without_keys({start, end})}, Kind::kTuple);
    start = end;
  }
  return groups;
}

Value unique_filter(const Value& self, const Arguments& arguments) {
  constexpr size_t kMostDistinct = 10'000;  // The search among them is linear.
  Items keys;
  Items items;
  for (const Value& item : self.iterate()) {
    const Value key = sort_key(item, arguments.get(1, "attribute"), arguments.get(0, "case_sensitive").is_true());
    if (std::ranges::any_of(keys, [&](const Value& other) { return equal(key, other); })) continue;
    require(keys.size() < kMostDistinct, "unique finds more than {} items", kMostDistinct);
    keys.push_back(key);
    items.push_back(item);
  }
  return generator(std::move(items));
}

template <bool kLargest>
Value extreme_filter(const Value& self, const Arguments& arguments) {
  const Entries keyed = sorted_with_keys(self.iterate(), arguments.get(1, "attribute"),
                                         arguments.get(0, "case_sensitive").is_true(), kLargest);
  return keyed.empty() ? Value() : keyed.front().second;
}

Value sum_filter(const Value& self, const Arguments& arguments) {
  Value sum = arguments.get(1, "start", 0);
  require(!sum.is_string(), "sum cannot add strings; use join");
  Budget budget;  // Adding lists takes quadratic time.
  for (const Value& item : self.iterate()) {
    sum = operate(Operator::kAdd, sum, get_path(item, arguments.get(0, "attribute")));
    budget.allocate(sum.own_size());
  }
  return sum;
}

Value length_filter(const Value& self, const Arguments& /*arguments*/) { return length(self); }
Value list_filter(const Value& self, const Arguments& /*arguments*/) { return self.iterate(); }

Value items_filter(const Value& self, const Arguments& /*arguments*/) {
  return generator(self.is_defined() ? pairs_of(self) : Items());
}

Value first_filter(const Value& self, const Arguments& /*arguments*/) {
  const Items items = self.iterate(1);
  return items.empty() ? Value::undefined("the first item") : items.front();
}

Value last_filter(const Value& self, const Arguments& /*arguments*/) {
  require(!self.is(Kind::kGenerator), "a generator has no last item; make it a list first");
  return get_item(self.is_array() || self.is_string() ? self : self.iterate(), -1);
}

Value reverse_filter(const Value& self, const Arguments& /*arguments*/) {
  if (self.is_string()) return get_slice(self, Value::none(), Value::none(), -1);
  Items items = self.iterate();
  std::ranges::reverse(items);
  return {std::move(items), self.is(Kind::kGenerator) ? Kind::kList : Kind::kGenerator};
}

Value join_filter(const Value& self, const Arguments& arguments) {
  Items items = self.iterate();
  for (Value& item : items) item = to_string(get_path(item, arguments.get(1, "attribute")));
  return join(items, to_text(arguments.get(0, "d", "")));
}

Value attr_filter(const Value& self, const Arguments& arguments) {
  const Value& name = arguments.need(0, "name");
  return self.is(Kind::kDict) ? find_method(self, name).value_or(Value::undefined(name)) : get_attribute(self, name);
}

Value batch_filter(const Value& self, const Arguments& arguments) {
  const int64_t size = arguments.need(0, "linecount").integer();
  require(size > 0, "batch needs a positive size");
  require_item_count(size);
  const Value filler = arguments.get(1, "fill_with");
  const Value all = self.iterate();
  Items batches;
  for (int64_t start = 0; start < length(all); start += size) {
    Items batch = get_slice(all, start, start + size, Value::none()).items();
    if (!filler.is(Kind::kNone)) batch.resize(size, filler);
    batches.emplace_back(std::move(batch));
  }
  return generator(std::move(batches));
}

Value slice_filter(const Value& self, const Arguments& arguments) {
  const int64_t count = arguments.need(0, "slices").integer();
  require(count > 0, "slice needs a positive count");
  require_item_count(count);
  const Value filler = arguments.get(1, "fill_with");
  const Value all = self.iterate();
  const int64_t longer = length(all) % count;
  const auto start_of = [&](int64_t index) { return index * (length(all) / count) + std::min(index, longer); };
  Items slices;
  for (int64_t index = 0; index < count; ++index) {
    Items slice = get_slice(all, start_of(index), start_of(index + 1), Value::none()).items();
    if (!filler.is(Kind::kNone) && index >= longer) slice.push_back(filler);
    slices.emplace_back(std::move(slice));
  }
  return generator(std::move(slices));
}

Value map_filter(const Value& self, const Arguments& arguments) {
  // It may name itself as the filter, once for each argument.
  require(arguments.positional.size() < kDeepestNesting, "map has too many arguments");
  Items items = self.is_true() ? self.iterate() : Items();
  const Arguments rest = arguments.without_first(1);
  Budget budget;
  for (Value& item : items) {
    if (arguments.positional.empty()) {
      item = get_path(item, arguments.need(0, "attribute"));
      if (const Value otherwise = arguments.get(1, "default"); !item.is_defined() && !otherwise.is(Kind::kNone)) {
        item = otherwise;
      }
    } else {
      const Builtin filter = find_filter(arguments.positional[0].bytes());
      require(filter != nullptr, "there is no filter '{}'", arguments.positional[0].bytes());
      item = filter(item, rest);
      budget.allocate(item.own_size());
    }
  }
  return generator(std::move(items));
}

template <bool kKeepsMatches, bool kByAttribute>
Value select_filter(const Value& self, const Arguments& arguments) {
  constexpr size_t kTestIndex = kByAttribute ? 1 : 0;
  const Value path = kByAttribute ? arguments.need(0, "attribute") : Value::none();
  const Value* name = arguments.find(kTestIndex, "");
  const Builtin test = name == nullptr ? nullptr : find_test(name->bytes());
  const Arguments rest = arguments.without_first(kTestIndex + 1);
  Items items = self.is_true() ? self.iterate() : Items();
  if (name != nullptr && !items.empty()) require(test != nullptr, "there is no test '{}'", name->bytes());
  Budget budget;
  std::erase_if(items, [&](const Value& item) {
    for (const Value& argument : rest.positional) budget.read(argument.total_size());
    const Value subject = get_path(item, path);
    return (test == nullptr ? subject : test(subject, rest)).is_true() != kKeepsMatches;
  });
  return generator(std::move(items));
}

constexpr auto kCollectionFilters = std::to_array<NamedBuiltin>({
    {"attr", attr_filter},
    {"batch", batch_filter},
    {"count", length_filter},
    {"dictsort", dictsort_filter},
    {"first", first_filter},
    {"groupby", groupby_filter},
    {"items", items_filter},
    {"join", join_filter},
    {"last", last_filter},
    {"length", length_filter},
    {"list", list_filter},
    {"map", map_filter},
    {"max", extreme_filter<true>},
    {"min", extreme_filter<false>},
    {"reject", select_filter<false, false>},
    {"rejectattr", select_filter<false, true>},
    {"reverse", reverse_filter},
    {"select", select_filter<true, false>},
    {"selectattr", select_filter<true, true>},
    {"slice", slice_filter},
    {"sort", sort_filter},
    {"sum", sum_filter},
    {"unique", unique_filter},
});

}  // namespace

Builtin find_collection_filter(std::string_view name) { return find_builtin(kCollectionFilters, name); }

}  // namespace treadle::jinja
