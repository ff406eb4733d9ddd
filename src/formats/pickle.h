// Python's pickle format, read as data. Where Python would import a name or call it, this only notes that it would.
#pragma once

#include <cstdint>
#include <span>
#include <string_view>
#include <vector>

namespace treadle {

class Pickle {
 public:
  enum class Kind : uint8_t { kOther, kInteger, kText, kSequence, kDictionary, kGlobal, kCall, kPersistent };
  using Id = uint32_t;

  // Objects refer to each other by index, so neither depth nor a cycle costs anything.
  struct Object {
    Kind kind;
    int64_t integer = 0;
    std::string_view text;  // Of a global too, such as "collections.OrderedDict".
    // A dictionary's keys and values in turn, a call's callee and arguments, or what a persistent id wraps.
    std::vector<Id> items;
  };

  // Any name but collections.OrderedDict and `globals` is refused. The objects point into both arguments.
  Pickle(std::string_view bytes, std::span<const std::string_view> globals);

  const Object& root() const { return objects_[root_]; }
  // Null unless `parent` has such an item, of that kind.
  const Object* item(const Object& parent, size_t index, Kind kind) const;

 private:
  std::vector<Object> objects_;
  Id root_;
};

}  // namespace treadle
