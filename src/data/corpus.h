// All the data as one stream of tokens, which stays on disk and can be read anywhere.
#pragma once

#include <memory>
#include <utility>

#include "data/dataset.h"

namespace treadle {

// What Corpus::counts() would be. Writes nothing.
DataCounts count_tokens(const Sources& sources, const Tokenizer& tokenizer, const TokenizeOptions& options = {});

// Whether the EOS after a document is a target, or kIgnoredTarget.
enum class DocumentEnds : uint8_t { kPredicted, kIgnored };

// A row of positions, each an input and its target. A document has the inputs BOS + tokens and the targets
// tokens + EOS. Where a tokenizer has only one of BOS and EOS, that serves as both.
// Copies are cheap and share the stream. Safe to read from several threads.
class Corpus {
 public:
  // Text is tokenized into a file with no name in `scratch_folder`, which must exist. Shards are read in place.
  Corpus(const Sources& sources, const Tokenizer& tokenizer, const Path& scratch_folder,
         const TokenizeOptions& options = {});

  // The number of positions. Positive.
  int64_t size() const { return size_; }
  // These two describe the whole data, also in a part made by split().
  const DataCounts& counts() const;
  uint64_t fingerprint() const;  // Of the tokens and the documents' borders, not of the files' names.

  // All but the last `held_out` positions, and those. No target is in both. 0 < held_out < size().
  std::pair<Corpus, Corpus> split(int64_t held_out) const;

  // Adds `count` positions from `first` on, with a sequence for each document that they touch. A position with no
  // input or no target adds nothing: one between a shard's EOS and BOS, or at a border that no token can stand for.
  void append(int64_t first, int64_t count, DocumentEnds ends, TokenBatch& batch) const;

 private:
  struct Stream;

  std::shared_ptr<const Stream> stream_;
  int64_t first_ = 0;
  int64_t size_ = 0;
};

}  // namespace treadle
