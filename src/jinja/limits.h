// Templates come with downloaded models, so all that one can ask for is bounded.
#pragma once

#include <cstddef>
#include <cstdint>

#include "core/error.h"

namespace treadle::jinja {

inline constexpr size_t kLongestText = size_t{32} << 20;  // In bytes: several million tokens.
inline constexpr size_t kMostItems = size_t{1} << 20;     // In one list.
inline constexpr int kDeepestNesting = 256;               // Of syntax, and of lists and dicts.

inline void require_text_size(size_t bytes) {
  require(bytes <= kLongestText, "a text grows past the limit of {} MiB", kLongestText >> 20);
}

inline void require_item_count(size_t items) {
  require(items <= kMostItems, "a list grows past the limit of {} items", kMostItems);
}

// Counts one level of recursion while it lives.
class Nesting {
 public:
  Nesting(int& depth, int most) : depth_(depth) {
    require(depth < most, "the template nests or recurses deeper than {} levels", most);
    ++depth_;
  }
  ~Nesting() { --depth_; }
  Nesting(const Nesting&) = delete;
  Nesting& operator=(const Nesting&) = delete;

 private:
  int& depth_;
};

// What one rendering may spend. Each call throws once too much is gone.
class Budget {
 public:
  Budget();

  void step() { spend(1, kBytesPerStep); }
  void allocate(size_t bytes) { spend(bytes / kBytesPerStep, bytes); }
  // An operation may read this much. That costs no steps, since most read far less, but the clock is checked sooner.
  void read(size_t bytes) { spend(0, bytes); }

 private:
  static constexpr size_t kBytesPerStep = 64;
  static constexpr size_t kBytesPerCheck = size_t{4} << 20;

  void spend(size_t steps, size_t bytes) {
    steps_ += steps;
    unchecked_bytes_ += bytes;
    if (unchecked_bytes_ > kBytesPerCheck) check();
  }
  void check();

  size_t steps_ = 0;
  size_t unchecked_bytes_ = 0;
  double start_seconds_;
};

}  // namespace treadle::jinja
