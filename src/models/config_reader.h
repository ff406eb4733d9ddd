// Checked reading of a config.json. A key that is null counts as absent, and one without a fallback is required.
#pragma once

#include <optional>
#include <string>
#include <vector>

#include "core/json.h"
#include "core/token.h"

namespace treadle {

// Errors name the key, and leave naming the file to the caller.
class ConfigReader {
 public:
  // With at most this many elements along an axis, the product of two axes and a count of layers cannot overflow.
  static constexpr int64_t kLargestSize = 1 << 24;

  // `object` must outlive the reader.
  explicit ConfigReader(const Json& object, std::string prefix = {});

  const Json& json() const { return *object_; }
  bool has(std::string_view key) const { return find(key) != nullptr; }
  // Also if it is null.
  bool mentions(std::string_view key) const;

  // From 1 to `largest`.
  int64_t size(std::string_view key, std::optional<int64_t> fallback = {}, int64_t largest = kLargestSize) const;
  // From 0 to kLargestSize.
  int64_t count(std::string_view key, std::optional<int64_t> fallback = {}) const;
  // A list of numbers from `lowest` to kLargestSize. Empty if it is absent.
  std::vector<int64_t> numbers(std::string_view key, int64_t lowest) const;
  // Positive, and well within float32.
  double number(std::string_view key, std::optional<double> fallback = {}) const;
  bool flag(std::string_view key, bool fallback) const;
  std::string text(std::string_view key, std::optional<std::string> fallback = {}) const;
  // The index of its text among `names`.
  size_t choice(std::string_view key, const std::vector<std::string_view>& names, std::string_view fallback) const;
  // The same for each text of a list. Empty if it is absent.
  std::vector<size_t> choices(std::string_view key, const std::vector<std::string_view>& names) const;
  // One id or a list.
  std::vector<Token> tokens(std::string_view key) const;
  // None if it is absent or empty.
  std::optional<ConfigReader> object(std::string_view key) const;

  // For what is not implemented: throws if the key is present, unless it has the value that the JSON `harmless` spells.
  void refuse(std::string_view key, std::string_view harmless = "null") const;

 private:
  const Json* find(std::string_view key) const;
  const Json& at(std::string_view key) const;
  size_t index_among(const std::vector<std::string_view>& names, std::string_view key, const Json& value) const;
  void expect(bool condition, std::string_view key, std::string_view expected) const;

  const Json* object_;
  std::string prefix_;
};

}  // namespace treadle
