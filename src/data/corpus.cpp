#include "data/corpus.h"

#include <algorithm>
#include <cassert>
#include <optional>

#include "data/token_stream.h"

namespace treadle {

struct Corpus::Stream : TokenStream {
  Stream(TokenStream stream, const Tokenizer& tokenizer)
      : TokenStream(std::move(stream)),
        opener(tokenizer.bos() ? tokenizer.bos() : tokenizer.eos()),
        closer(tokenizer.eos() ? tokenizer.eos() : tokenizer.bos()) {
    for (const StoredTokens& run : runs) starts.push_back(starts.back() + run.count);
  }

  void read(int64_t first, std::span<Token> out) const {
    for (auto run = std::ranges::upper_bound(starts, first) - starts.begin() - 1; !out.empty(); ++run) {
      const int64_t count = std::min<int64_t>(std::ssize(out), starts[run + 1] - first);
      runs[run].read(first - starts[run], out.first(count));
      out = out.subspan(count);
      first += count;
    }
  }

  std::vector<int64_t> starts = {0};  // Of each run, and then the stream's length.
  std::optional<Token> opener;        // What a border is as an input.
  std::optional<Token> closer;        // And as a target.
};

DataCounts count_tokens(const Sources& sources, const Tokenizer& tokenizer, const TokenizeOptions& options) {
  return read_token_stream(sources, tokenizer, options, nullptr).counts;
}

Corpus::Corpus(const Sources& sources, const Tokenizer& tokenizer, const Path& scratch_folder,
               const TokenizeOptions& options) {
  std::optional<ScratchTokens> scratch;
  if (sources.text_bytes() > 0) scratch.emplace(scratch_folder, tokenizer.vocab_size());
  stream_ = std::make_shared<Stream>(read_token_stream(sources, tokenizer, options, scratch ? &*scratch : nullptr),
                                     tokenizer);
  size_ = stream_->starts.back() - 1;
}

const DataCounts& Corpus::counts() const { return stream_->counts; }

uint64_t Corpus::fingerprint() const { return stream_->fingerprint; }

std::pair<Corpus, Corpus> Corpus::split(int64_t held_out) const {
  assert(0 < held_out && held_out < size_);
  Corpus start = *this;
  Corpus end = *this;
  start.size_ -= held_out;
  end.first_ += start.size_;
  end.size_ = held_out;
  return {start, end};
}

void Corpus::append(int64_t first, int64_t count, DocumentEnds ends, TokenBatch& batch) const {
  assert(first >= 0 && count >= 0 && first + count <= size_);
  std::vector<Token> entries(count + 1);
  stream_->read(first_ + first, entries);

  bool in_sequence = false;
  for (int64_t at = 0; at < count; ++at) {
    const bool opens = entries[at] == kBorder;
    const bool closes = entries[at + 1] == kBorder;
    const std::optional<Token> input = opens ? stream_->opener : entries[at];
    const std::optional<Token> target = closes ? stream_->closer : entries[at + 1];
    if (opens) in_sequence = false;
    if (!input || !target || (opens && closes)) continue;

    if (!std::exchange(in_sequence, true)) batch.lengths.push_back(0);
    ++batch.lengths.back();
    batch.tokens.push_back(*input);
    batch.targets.push_back(closes && ends == DocumentEnds::kIgnored ? kIgnoredTarget : *target);
  }
}

}  // namespace treadle
