// Tokenized examples, which stay on disk.
#pragma once

#include <vector>

#include "data/dataset.h"
#include "data/stored_tokens.h"

namespace treadle {

struct ExampleSet {
  struct Entry {
    int64_t first = 0;   // In `stored`.
    int64_t record = 0;  // Ascending, and below counts.examples.
    int32_t inputs = 0;  // One less than its tokens.
  };

  // Tokenizes the sources into the scratch folder.
  static ExampleSet open(const Sources& sources, const DatasetOptions& options);

  Example read(const Entry& entry) const;
  // As one sequence.
  void append(const Entry& entry, TokenBatch& batch) const;

  std::vector<Entry> entries;
  StoredTokens stored;  // Each is twice the id, and one more for a target.
  DataCounts counts;
  uint64_t fingerprint = 0;
};

}  // namespace treadle
