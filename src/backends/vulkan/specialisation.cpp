#include <algorithm>
#include <array>
#include <optional>
#include <unordered_map>

#include "backends/vulkan/shaders.h"
#include "core/arithmetic.h"

namespace treadle::vulkan {
namespace {

// From the SPIR-V specification.
enum Opcode : uint32_t {
  kTypeBool = 20,
  kTypeInt = 21,
  kTypeFloat = 22,
  kTypeVector = 23,
  kTypeArray = 28,
  kTypeStruct = 30,
  kTypePointer = 32,
  kConstantTrue = 41,
  kConstantFalse = 42,
  kConstant = 43,
  kSpecConstant = 50,
  kSpecConstantOp = 52,
  kFunction = 54,
  kVariable = 59,
  kDecorate = 71,
  kSNegate = 126,
  kIAdd = 128,
  kISub = 130,
  kIMul = 132,
  kUDiv = 134,
  kSDiv = 135,
  kUMod = 137,
  kSMod = 139,
  kLogicalOr = 166,
  kLogicalAnd = 167,
  kLogicalNot = 168,
  kSelect = 169,
  kIEqual = 170,
  kINotEqual = 171,
  kSGreaterThan = 173,
  kSGreaterThanEqual = 175,
  kSLessThan = 177,
  kSLessThanEqual = 179,
  kShiftRightLogical = 194,
  kShiftRightArithmetic = 195,
  kShiftLeftLogical = 196,
  kBitwiseOr = 197,
  kBitwiseAnd = 199,
};
constexpr size_t kHeaderWords = 5;
constexpr uint32_t kSpecIdDecoration = 1;
constexpr uint32_t kWorkgroupStorage = 4;

// A constant's value or a type's bytes. Only what arrays' sizes need is worked out.
using Known = std::optional<int64_t>;

Known operation_on(uint32_t opcode, int64_t a, int64_t b, int64_t c) {
  switch (opcode) {
    case kSNegate:
      return -a;
    case kIAdd:
      return a + b;
    case kISub:
      return a - b;
    case kIMul:
      return a * b;
    case kUDiv:
    case kSDiv:
      return b == 0 ? 0 : a / b;
    case kUMod:
    case kSMod:
      return b == 0 ? 0 : a % b;
    case kLogicalOr:
    case kBitwiseOr:
      return a | b;
    case kLogicalAnd:
    case kBitwiseAnd:
      return a & b;
    case kLogicalNot:
      return a == 0;
    case kSelect:
      return a != 0 ? b : c;
    case kIEqual:
      return a == b;
    case kINotEqual:
      return a != b;
    case kSGreaterThan:
      return a > b;
    case kSGreaterThanEqual:
      return a >= b;
    case kSLessThan:
      return a < b;
    case kSLessThanEqual:
      return a <= b;
    case kShiftRightLogical:
    case kShiftRightArithmetic:
      return a >> (b & 31);
    case kShiftLeftLogical:
      return a << (b & 31);
    default:
      return std::nullopt;
  }
}

// Reads the declarations that come before a module's first function.
class Declarations {
 public:
  Declarations(const Shader& shader, const Specialisation& given) : name_(shader.signature.name), given_(given) {
    for (auto rest = shader.code.subspan(kHeaderWords); (rest[0] & 0xFFFF) != kFunction;) {
      const size_t length = rest[0] >> 16;
      read(rest[0] & 0xFFFF, rest.subspan(1, length - 1));
      rest = rest.subspan(length);
    }
  }

  int64_t shared_bytes() const { return shared_bytes_; }

 private:
  void read(uint32_t opcode, std::span<const uint32_t> operands) {
    switch (opcode) {
      case kDecorate:
        if (operands[1] == kSpecIdDecoration && given_.contains(operands[2])) {
          known_[operands[0]] = static_cast<int32_t>(given_.at(operands[2]));
        }
        break;
      case kTypeBool:
        known_[operands[0]] = 4;
        break;
      case kTypeInt:
      case kTypeFloat:
        known_[operands[0]] = operands[1] / 8;
        break;
      case kTypeVector:
        known_[operands[0]] = *known_[operands[1]] * (operands[2] == 3 ? 4 : operands[2]);
        break;
      case kTypeArray:
        known_[operands[0]] = apply(kIMul, operands.subspan(1));
        break;
      case kTypeStruct:
        known_[operands[0]] = sum_of(operands.subspan(1));
        break;
      case kTypePointer:
        known_[operands[0]] = Known(known_[operands[2]]);
        break;
      case kConstantTrue:
      case kConstantFalse:
        known_[operands[1]] = opcode == kConstantTrue;
        break;
      case kConstant:
      case kSpecConstant:
        known_.try_emplace(operands[1], static_cast<int32_t>(operands[2]));
        break;
      case kSpecConstantOp:
        known_[operands[1]] = apply(operands[2], operands.subspan(3));
        break;
      case kVariable:
        if (operands[2] != kWorkgroupStorage) break;
        require(known_[operands[0]].has_value(), "the kernel {} has a shared array of unknown size", name_);
        shared_bytes_ += round_up(*known_[operands[0]], 16);
        break;
      default:
        break;
    }
  }

  Known apply(uint32_t opcode, std::span<const uint32_t> ids) {
    std::array<int64_t, 3> values{};
    for (size_t i = 0; i < std::min(ids.size(), values.size()); ++i) {
      if (!known_[ids[i]]) return std::nullopt;
      values[i] = *known_[ids[i]];
    }
    const Known result = operation_on(opcode, values[0], values[1], values[2]);
    return result ? Known(static_cast<int32_t>(*result)) : result;
  }

  Known sum_of(std::span<const uint32_t> ids) {
    int64_t sum = 0;
    for (const uint32_t id : ids) {
      if (!known_[id]) return std::nullopt;
      sum += *known_[id];
    }
    return sum;
  }

  std::string_view name_;
  const Specialisation& given_;
  std::unordered_map<uint32_t, Known> known_;
  int64_t shared_bytes_ = 0;
};

}  // namespace

Specialisation specialise(const gpu::Signature& kernel, SubgroupShape shape, std::span<const int32_t> options,
                          std::span<const uint32_t> words) {
  Specialisation values{{0, shape.lanes}, {1, shape.matrix_m}, {2, shape.matrix_n}, {3, shape.matrix_k}};
  uint32_t id = 16;  // As describe_kernels.py numbers them.
  for (const int32_t option : options) values[id++] = option;
  for (const gpu::Slot& slot : kernel.slots) {
    if (slot.kind != gpu::Slot::kFolded || words.empty()) continue;
    for (const uint32_t word : words.subspan(slot.word, slot.count)) values[id++] = word;
  }
  return values;
}

int64_t shared_bytes(const Shader& shader, SubgroupShape shape) {
  const auto bytes_of = [&](std::span<const int32_t> options) {
    return Declarations(shader, specialise(shader.signature, shape, options)).shared_bytes();
  };
  int64_t most = 0;
  for (const std::vector<int32_t>& options : shader.signature.variants) most = std::max(most, bytes_of(options));
  return most;
}

}  // namespace treadle::vulkan
