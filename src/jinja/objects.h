// The objects that templates use: namespaces, loops and the global functions.
#pragma once

#include <ctime>
#include <functional>

#include "jinja/value.h"

namespace treadle::jinja {

using Callable = std::function<Value(const Arguments&)>;

class Function final : public Object {
 public:
  explicit Function(Callable callable) : callable_(std::move(callable)) {}

  std::string_view type_name() const override { return "a function"; }
  bool is_callable() const override { return true; }
  Value call(const Arguments& arguments) override { return callable_(arguments); }

 private:
  Callable callable_;
};

// The only value that can be changed, so the only one that can hold itself. Whoever makes one empties it in the end.
struct Namespace final : Object {
  std::string_view type_name() const override { return "a namespace"; }
  Value attribute(const Value& name) override;

  Entries entries;
};

// The variable `loop`.
struct Loop final : Object, std::enable_shared_from_this<Loop> {
  Loop(Value items, int64_t level, Callable recurse)
      : items(std::move(items)), level(level), recurse(std::move(recurse)) {}

  std::string_view type_name() const override { return "a loop"; }
  Value attribute(const Value& name) override;
  bool is_callable() const override { return true; }
  Value call(const Arguments& arguments) override;
  int depth() const override { return items.depth(); }

  Value items;
  int64_t level;     // Of recursion, from 0.
  Callable recurse;  // Empty unless the loop is recursive.
  int64_t index = 0;
  MarkedText last_changed;
};

// All of them but `namespace`. `now` is for strftime_now().
Entries global_functions(std::time_t now);

// What dict() and namespace() make of their arguments.
Entries entries_from(const Arguments& arguments);

}  // namespace treadle::jinja
