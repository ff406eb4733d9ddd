// Token ids in a mapped file: a user's shard, or the scratch file that text is tokenized into.
#pragma once

#include <bit>
#include <memory>
#include <span>
#include <vector>

#include "core/descriptor.h"
#include "text/tokenizer.h"

namespace treadle {

// Stands between documents in a stream of tokens. As an input it means BOS, and as a target EOS.
inline constexpr Token kBorder = -2;

// Each step is one to one, so changing any single entry of a stream changes its fingerprint.
constexpr uint64_t fingerprint_with(uint64_t fingerprint, Token entry) {
  constexpr uint64_t kOddMultiplier = 0x9FB21C651E98DF25;
  return std::rotl((fingerprint + static_cast<uint32_t>(entry) + 1) * kOddMultiplier, 29);
}

struct StoredTokens {
  Path path;  // For errors.
  std::shared_ptr<const MappedFile> file;
  int64_t offset = 0;  // In bytes.
  int64_t count = 0;
  int64_t id_bytes = 2;  // 2 or 4, little-endian.
  int64_t vocab_size = 0;
  std::vector<uint32_t> border_ids;  // Read as kBorder.

  // Throws at an id outside the vocabulary. Leaves nothing resident.
  void read(int64_t first, std::span<Token> out) const;
};

// Bare uint16 ids, or llm.c's format. BOS and EOS are borders.
StoredTokens open_shard(const Path& path, const Tokenizer& tokenizer);

// A file with no name, so the system frees it however the process ends.
class ScratchTokens {
 public:
  ScratchTokens(const Path& folder, int64_t vocab_size);

  int64_t size() const { return size_; }
  void write(std::span<const Token> tokens);
  // The tokens written from number `first` on.
  StoredTokens map_from(int64_t first) const;

 private:
  Path path_;
  Descriptor file_;
  int64_t vocab_size_;
  int64_t id_bytes_;
  int64_t size_ = 0;
};

}  // namespace treadle
