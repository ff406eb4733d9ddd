// Python's values, as far as a template can make them. Copies are cheap, and share what they hold.
#pragma once

#include <concepts>
#include <memory>
#include <string>
#include <vector>

#include "core/json.h"
#include "core/marked_text.h"
#include "jinja/limits.h"

namespace treadle::jinja {

class Object;
class Value;
using Items = std::vector<Value>;
using Entries = std::vector<std::pair<Value, Value>>;  // In the order of insertion, with distinct keys.

enum class Kind : uint8_t {
  kUndefined,
  kNone,
  kBool,
  kInteger,
  kReal,
  kString,
  kMarkup,  // A string that `safe` or `escape` made. Adding a plain one to it escapes that.
  kList,
  kTuple,
  kView,       // Of a dict. It has a length but no subscripts.
  kGenerator,  // It has neither, is always true, and is used up by reading it.
  kDict,
  kObject,
};

class Value {
 public:
  Value() = default;
  template <std::integral T>
  Value(T number) : kind_(std::same_as<T, bool> ? Kind::kBool : Kind::kInteger), integer_(number) {}
  Value(double number) : kind_(Kind::kReal), real_(number) {}
  Value(MarkedText text, Kind kind = Kind::kString);
  Value(const char* text) : Value(MarkedText(text)) {}
  Value(Items items, Kind kind = Kind::kList);
  Value(Entries entries);
  Value(std::shared_ptr<Object> object);

  static Value none();
  // `name` is what was sought, for the error that using the result raises.
  static Value undefined(const Value& name);
  // `marked` is for all strings, keys included.
  static Value from_json(const Json& json, bool marked);

  Kind kind() const { return kind_; }
  bool is(Kind kind) const { return kind_ == kind; }
  bool is_defined() const { return !is(Kind::kUndefined); }
  bool is_integral() const { return is(Kind::kBool) || is(Kind::kInteger); }
  bool is_number() const { return is_integral() || is(Kind::kReal); }
  bool is_string() const { return is(Kind::kString) || is(Kind::kMarkup); }
  bool is_array() const { return is(Kind::kList) || is(Kind::kTuple); }
  bool has_items() const { return is_array() || is(Kind::kView) || is(Kind::kGenerator); }
  bool is_true() const;
  std::string_view type_name() const;

  // Each of these throws for a value of another type.
  int64_t integer() const;
  double real() const;
  const MarkedText& text() const;
  std::string_view bytes() const { return text().bytes(); }
  const Items& items() const;
  const Entries& entries() const;
  Object& object() const;
  void require_defined() const;

  // Null unless this is a dict with that key.
  const Value* find(const Value& key) const;
  // What a loop over it visits, up to `most` items. A generator loses them.
  Items iterate(size_t most = std::string::npos) const;
  // Whether both hold the very same string, container or object.
  bool shares_with(const Value& other) const { return held_ == other.held_; }

  // In bytes, roughly: without what its items hold, and with that as often as it appears.
  size_t own_size() const;
  size_t total_size() const;
  int depth() const { return depth_; }

 private:
  [[noreturn]] void fail_as(std::string_view wanted) const;
  void contain(const Value& item);

  Kind kind_ = Kind::kUndefined;
  int depth_ = 0;
  int64_t integer_ = 0;  // Or a container's total size.
  double real_ = 0;
  std::shared_ptr<void> held_;
};

// Replaces the value if the key is there already.
void set_entry(Entries& entries, const Value& key, Value value);

struct Arguments {
  Items positional;
  Entries named;

  // The parameter at `index`, which may also be given by `name`.
  const Value* find(size_t index, std::string_view name) const;
  Value get(size_t index, std::string_view name, const Value& otherwise = Value::none()) const;
  const Value& need(size_t index, std::string_view name) const;
  Arguments without_first(size_t count) const;
};

// What has behaviour of its own: a function, a macro, a namespace or a loop.
class Object {
 public:
  virtual ~Object() = default;

  virtual std::string_view type_name() const = 0;
  virtual Value attribute(const Value& name) { return Value::undefined(name); }
  virtual bool is_callable() const { return false; }
  virtual Value call(const Arguments& arguments);
  // That of the deepest value that it keeps alive. Destruction recurses through them.
  virtual int depth() const { return 0; }
};

}  // namespace treadle::jinja
