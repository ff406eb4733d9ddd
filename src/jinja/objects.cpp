#include "jinja/objects.h"

#include <array>
#include <utility>

#include "jinja/builtin.h"
#include "jinja/operators.h"
#include "jinja/printing.h"
#include "text/utf8.h"

namespace treadle::jinja {
namespace {

class Cycler final : public Object, public std::enable_shared_from_this<Cycler> {
 public:
  explicit Cycler(const Items& items) : items_(items) { require(!items.empty(), "cycler needs an item"); }

  std::string_view type_name() const override { return "a cycler"; }
  int depth() const override { return items_.depth(); }

  Value attribute(const Value& name) override {
    if (name.bytes() == "current") return items_.items()[index_];
    if (name.bytes() != "next" && name.bytes() != "reset") return Value::undefined(name);
    return bind(name.bytes() == "next" ? next : reset, {shared_from_this()});
  }

 private:
  static Value next(const Value& self, const Arguments& /*arguments*/) {
    auto& cycler = static_cast<Cycler&>(self.object());
    const Items& items = cycler.items_.items();
    return items[std::exchange(cycler.index_, (cycler.index_ + 1) % items.size())];
  }

  static Value reset(const Value& self, const Arguments& /*arguments*/) {
    static_cast<Cycler&>(self.object()).index_ = 0;
    return Value::none();
  }

  Value items_;
  size_t index_ = 0;
};

Value cycle_in_loop(const Value& self, const Arguments& arguments) {
  require(!arguments.positional.empty(), "loop.cycle needs an item");
  return arguments.positional[static_cast<Loop&>(self.object()).index % std::ssize(arguments.positional)];
}

// It keeps a spelling, since keeping the values would let a loop hold itself.
Value changed_in_loop(const Value& self, const Arguments& arguments) {
  const MarkedText spelling = to_repr(arguments.positional);
  return std::exchange(static_cast<Loop&>(self.object()).last_changed, spelling).bytes() != spelling.bytes();
}

Value range_function(const Arguments& arguments) {
  constexpr size_t kLongestRange = 100'000;  // As in Jinja's sandbox.
  const bool has_start = arguments.positional.size() > 1;
  const int64_t stop = arguments.need(has_start ? 1 : 0, "stop").integer();
  const int64_t step = arguments.get(2, "step", 1).integer();
  require(step != 0, "a range's step is zero");
  Items items;
  for (int64_t at = has_start ? arguments.positional[0].integer() : 0; step > 0 ? at < stop : at > stop;) {
    require(items.size() < kLongestRange, "a range passes the limit of {} items", kLongestRange);
    items.emplace_back(at);
    if (__builtin_add_overflow(at, step, &at)) break;
  }
  return items;
}

Value joiner_function(const Arguments& arguments) {
  return {std::make_shared<Function>(
      [separator = to_string(arguments.get(0, "sep", ", ")), used = false](const Arguments& /*arguments*/) mutable {
        return std::exchange(used, true) ? separator : "";
      })};
}

Value format_time(std::time_t now, const Arguments& arguments) {
  const MarkedText& format = arguments.need(0, "format").text();
  std::tm parts{};
  ::localtime_r(&now, &parts);
  std::array<char, 1024> text{};
  const size_t size = std::strftime(text.data(), text.size(), std::string(format.bytes()).c_str(), &parts);
  return MarkedText(repair_utf8({text.data(), size}), format.has_marks());
}

}  // namespace

Value Namespace::attribute(const Value& name) {
  const auto found = std::ranges::find_if(entries, [&](const auto& entry) { return equal(entry.first, name); });
  return found == entries.end() ? Value::undefined(name) : found->second;
}

Value Loop::attribute(const Value& name) {
  const std::string_view word = name.bytes();
  const int64_t size = length(items);
  if (word == "index0") return index;
  if (word == "index") return index + 1;
  if (word == "first") return index == 0;
  if (word == "last") return index == size - 1;
  if (word == "length") return size;
  if (word == "revindex") return size - index;
  if (word == "revindex0") return size - index - 1;
  if (word == "depth0") return level;
  if (word == "depth") return level + 1;
  if (word == "previtem" && index > 0) return items.items()[index - 1];
  if (word == "nextitem" && index + 1 < size) return items.items()[index + 1];
  if (word == "cycle") return bind(cycle_in_loop, {shared_from_this()});
  if (word == "changed") return bind(changed_in_loop, {shared_from_this()});
  return Value::undefined(name);
}

Value Loop::call(const Arguments& arguments) {
  require(recurse != nullptr, "only a loop that is marked 'recursive' can be called");
  return recurse(arguments);
}

Entries entries_from(const Arguments& arguments) {
  Entries entries;
  if (const Value first = arguments.get(0, "", Entries()); first.is(Kind::kDict)) {
    entries = first.entries();
  } else {
    Budget budget;  // Each insertion searches.
    for (const Value& item : first.iterate()) {
      const Items pair = item.iterate();
      require(pair.size() == 2, "a dict is made of pairs, and this has {} items", pair.size());
      set_entry(entries, pair[0], pair[1]);
      budget.read(entries.size() * sizeof(Value));
    }
  }
  for (const auto& [name, value] : arguments.named) set_entry(entries, name, value);
  return entries;
}

Entries global_functions(std::time_t now) {
  Entries functions;
  const auto add = [&](const char* name, Callable callable) {
    functions.emplace_back(name, Value(std::make_shared<Function>(std::move(callable))));
  };
  add("range", range_function);
  add("dict", entries_from);
  add("joiner", joiner_function);
  add("cycler", [](const Arguments& arguments) { return Value(std::make_shared<Cycler>(arguments.positional)); });
  add("strftime_now", std::bind_front(format_time, now));
  add("raise_exception",
      [](const Arguments& arguments) -> Value { fail("{}", to_text(arguments.need(0, "message")).bytes()); });
  return functions;
}

}  // namespace treadle::jinja
