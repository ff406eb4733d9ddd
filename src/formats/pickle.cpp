#include "formats/pickle.h"

#include <algorithm>
#include <cstring>
#include <limits>
#include <string>

#include "core/error.h"

namespace treadle {
namespace {

// Those that protocols 2 to 5 need for plain data, named as in Python's pickletools.
enum class Opcode : uint8_t {
  kMark = '(',
  kEmptyTuple = ')',
  kStop = '.',
  kBinFloat = 'G',
  kBinInt = 'J',
  kBinInt1 = 'K',
  kBinInt2 = 'M',
  kNone = 'N',
  kBinPersId = 'Q',
  kReduce = 'R',
  kBinUnicode = 'X',
  kEmptyList = ']',
  kAppend = 'a',
  kBuild = 'b',
  kGlobal = 'c',
  kAppends = 'e',
  kBinGet = 'h',
  kLongBinGet = 'j',
  kBinPut = 'q',
  kLongBinPut = 'r',
  kSetItem = 's',
  kTuple = 't',
  kSetItems = 'u',
  kEmptyDict = '}',
  kProto = 0x80,
  kTuple1 = 0x85,
  kTuple2 = 0x86,
  kTuple3 = 0x87,
  kNewTrue = 0x88,
  kNewFalse = 0x89,
  kLong1 = 0x8a,
  kShortBinUnicode = 0x8c,
  kStackGlobal = 0x93,
  kMemoize = 0x94,
  kFrame = 0x95,
};

// Each step adds at most one object and one item, so the limit on steps bounds time and memory.
class PickleMachine {
 public:
  using Id = Pickle::Id;
  using Kind = Pickle::Kind;

  PickleMachine(std::string_view bytes, std::span<const std::string_view> globals, std::vector<Pickle::Object>& objects)
      : rest_(bytes), globals_(globals), objects_(objects) {}

  Id run() {
    for (int64_t steps = 0; steps < kMostSteps; ++steps) {
      const auto opcode = read<Opcode>();
      if (opcode == Opcode::kStop) return pop();
      step(opcode);
    }
    fail("its pickle has more than {} instructions", kMostSteps);
  }

 private:
  static constexpr int64_t kMostSteps = 1 << 21;  // A tensor takes about 32.
  static constexpr size_t kLongestText = 4096;
  static constexpr Id kUnset = std::numeric_limits<Id>::max();
  static constexpr std::string_view kOrderedDict = "collections.OrderedDict";

  void step(Opcode opcode) {
    using enum Opcode;
    // clang-format off
    switch (opcode) {
      case kProto:           take(1); return;
      case kFrame:           take(8); return;
      case kMark:            return marks_.push_back(stack_.size());
      case kBinFloat:        take(8); [[fallthrough]];
      case kNone:
      case kNewTrue:
      case kNewFalse:        return push({Kind::kOther});
      case kBinInt:          return push({Kind::kInteger, read<int32_t>()});
      case kBinInt1:         return push({Kind::kInteger, read<uint8_t>()});
      case kBinInt2:         return push({Kind::kInteger, read<uint16_t>()});
      case kLong1:           return push_long(take(read<uint8_t>()));
      case kBinUnicode:      return push_text(take(read<uint32_t>()));
      case kShortBinUnicode: return push_text(take(read<uint8_t>()));
      case kEmptyDict:       return push({Kind::kDictionary});
      case kEmptyList:
      case kEmptyTuple:      return wrap(Kind::kSequence, 0);
      case kTuple1:          return wrap(Kind::kSequence, 1);
      case kTuple2:          return wrap(Kind::kSequence, 2);
      case kTuple3:          return wrap(Kind::kSequence, 3);
      case kTuple:           return wrap(Kind::kSequence, pop_mark());
      case kBinPersId:       return wrap(Kind::kPersistent, 1);
      case kAppend:          return extend(Kind::kSequence, 1);
      case kAppends:         return extend(Kind::kSequence, pop_mark());
      case kSetItem:         return extend(Kind::kDictionary, 2);
      case kSetItems:        return extend(Kind::kDictionary, pop_mark());
      case kBinPut:          return remember(read<uint8_t>());
      case kLongBinPut:      return remember(read<uint32_t>());
      case kMemoize:         return remember(memo_.size());
      case kBinGet:          return recall(read<uint8_t>());
      case kLongBinGet:      return recall(read<uint32_t>());
      case kGlobal:          push_text(take_line()); push_text(take_line()); [[fallthrough]];
      case kStackGlobal:     return push_global();
      case kReduce:          return push_call();
      case kBuild:           pop(); return;  // An object's attributes.
      default:               fail("its pickle has the instruction {:#04x}, which weights do not need", fmt::underlying(opcode));
    }
    // clang-format on
  }

  std::string_view take(size_t count) {
    require(count <= rest_.size(), "its pickle is cut short");
    const std::string_view taken = rest_.substr(0, count);
    rest_.remove_prefix(count);
    return taken;
  }

  std::string_view take_line() {
    const std::string_view line = take(rest_.find('\n'));
    take(1);
    return line;
  }

  template <class T>
  T read() {
    T value;
    const std::string_view bytes = take(sizeof(T));
    std::memcpy(&value, bytes.data(), bytes.size());
    return value;
  }

  static void require_sound(bool condition) { require(condition, "its pickle is damaged"); }

  // How many objects are above the last mark. Those under it are out of reach.
  size_t reach() const { return stack_.size() - (marks_.empty() ? 0 : marks_.back()); }

  size_t pop_mark() {
    require_sound(!marks_.empty());
    const size_t count = reach();
    marks_.pop_back();
    return count;
  }

  Id top() const {
    require_sound(reach() > 0);
    return stack_.back();
  }

  Id pop() {
    const Id id = top();
    stack_.pop_back();
    return id;
  }

  std::vector<Id> pop_items(size_t count) {
    require_sound(count <= reach());
    std::vector<Id> items(stack_.end() - count, stack_.end());
    stack_.resize(stack_.size() - count);
    return items;
  }

  void push(Pickle::Object object) {
    stack_.push_back(objects_.size());
    objects_.push_back(std::move(object));
  }

  void push_long(std::string_view bytes) {
    if (bytes.size() > sizeof(int64_t)) return push({Kind::kOther});
    int64_t value = !bytes.empty() && static_cast<int8_t>(bytes.back()) < 0 ? -1 : 0;
    std::memcpy(&value, bytes.data(), bytes.size());
    push({Kind::kInteger, value});
  }

  void push_text(std::string_view text) {
    require(text.size() <= kLongestText, "its pickle has a name of {} bytes", text.size());
    push({.kind = Kind::kText, .text = text});
  }

  void wrap(Kind kind, size_t count) { push({.kind = kind, .items = pop_items(count)}); }

  void extend(Kind kind, size_t count) {
    const std::vector<Id> items = pop_items(count);
    Pickle::Object& target = objects_[top()];
    require_sound(target.kind == kind && (kind != Kind::kDictionary || count % 2 == 0));
    target.items.insert(target.items.end(), items.begin(), items.end());
  }

  void remember(size_t slot) {
    require_sound(slot < kMostSteps);
    if (slot >= memo_.size()) memo_.resize(slot + 1, kUnset);
    memo_[slot] = top();
  }

  void recall(size_t slot) {
    require_sound(slot < memo_.size() && memo_[slot] != kUnset);
    stack_.push_back(memo_[slot]);
  }

  void push_global() {
    const std::vector<Id> parts = pop_items(2);
    const std::string name = fmt::format("{}.{}", objects_[parts[0]].text, objects_[parts[1]].text);
    if (name == kOrderedDict) return push({.kind = Kind::kGlobal, .text = kOrderedDict});
    const auto known = std::ranges::find(globals_, name);
    require(known != globals_.end(), "its pickle asks for {}; only a dictionary of plain tensors is read", name);
    push({.kind = Kind::kGlobal, .text = *known});
  }

  void push_call() {
    wrap(Kind::kCall, 2);
    Pickle::Object& call = objects_.back();
    const Pickle::Object& callee = objects_[call.items[0]];
    const Pickle::Object& arguments = objects_[call.items[1]];
    require_sound(callee.kind == Kind::kGlobal && arguments.kind == Kind::kSequence);
    if (callee.text == kOrderedDict && arguments.items.empty()) call = {Kind::kDictionary};
  }

  std::string_view rest_;
  std::span<const std::string_view> globals_;
  std::vector<Pickle::Object>& objects_;
  std::vector<Id> stack_;
  std::vector<size_t> marks_;  // Sizes that the stack had.
  std::vector<Id> memo_;
};

}  // namespace

Pickle::Pickle(std::string_view bytes, std::span<const std::string_view> globals)
    : root_(PickleMachine(bytes, globals, objects_).run()) {}

const Pickle::Object* Pickle::item(const Object& parent, size_t index, Kind kind) const {
  if (index >= parent.items.size()) return nullptr;
  const Object& object = objects_[parent.items[index]];
  return object.kind == kind ? &object : nullptr;
}

}  // namespace treadle
