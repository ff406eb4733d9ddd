#include "data/token_stream.h"

#include <algorithm>
#include <optional>
#include <utility>

#include "core/error.h"
#include "data/documents.h"
#include "data/ordered_jobs.h"
#include "data/reading_progress.h"

namespace treadle {
namespace {

struct KeptPart {
  std::string text;
  bool first;
  bool last;
};

// With a kBorder after each document.
std::vector<Token> encode_parts(const Tokenizer& tokenizer, const std::vector<KeptPart>& parts) {
  std::vector<Token> tokens;
  for (const KeptPart& part : parts) {
    tokens.append_range(
        tokenizer.encode_part(part.text, Specials::kAsText, part.first ? TextPart::kStart : TextPart::kContinuation));
    if (part.last) tokens.push_back(kBorder);
  }
  return tokens;
}

class StreamReader {
 public:
  StreamReader(const Sources& sources, const Tokenizer& tokenizer, const TokenizeOptions& options,
               ScratchTokens* scratch)
      : sources_(sources),
        tokenizer_(tokenizer),
        options_(options),
        scratch_(scratch),
        borders_are_tokens_(tokenizer.bos() || tokenizer.eos()) {}

  TokenStream read() && {
    const auto is_shard = [](const SourceFile& file) { return file.format == FileFormat::kTokenShard; };
    for (auto file = sources_.files.begin(); file != sources_.files.end();) {
      if (is_shard(*file)) {
        read_shard(*file++);
      } else {
        const auto end = std::find_if(file, sources_.files.end(), is_shard);
        read_texts({file, end});
        file = end;
      }
    }
    stream_.counts.dropped += std::ssize(sources_.skipped);
    return std::move(stream_);
  }

 private:
  void read_shard(const SourceFile& file) {
    constexpr int64_t kBlockTokens = 1 << 20;
    const StoredTokens shard = open_shard(file.path, tokenizer_);
    std::vector<Token> block;
    for (int64_t first = 0; first < shard.count; first += kBlockTokens) {
      progress_.reach(shard.offset + first * shard.id_bytes);
      block.resize(std::min(kBlockTokens, shard.count - first));
      shard.read(first, block);
      tally(block);
    }
    stream_.runs.push_back(shard);
    progress_.finish(file);
  }

  void read_texts(std::span<const SourceFile> files) {
    const int64_t first = scratch_ != nullptr ? scratch_->size() : 0;
    const auto keep = [&](std::span<const Token> tokens) {
      tally(tokens);
      if (scratch_ != nullptr) scratch_->write(tokens);
    };
    keep({&kBorder, 1});

    OrderedJobs<KeptPart, std::vector<Token>> encoder(options_.threads,
                                                      std::bind_front(encode_parts, std::cref(tokenizer_)), keep);
    DocumentCutter cutter(cut_rules(sources_.options, tokenizer_), [&](const DocumentPart& part) {
      encoder.add({std::string(part.text), part.first, part.last}, part.text.size());
    });
    for (const SourceFile& file : files) {
      stream_.counts.dropped +=
          read_documents(file, sources_.options, file.bytes, cutter, [&](int64_t offset) { progress_.reach(offset); });
      progress_.finish(file);
    }
    encoder.flush();
    if (scratch_ != nullptr) stream_.runs.push_back(scratch_->map_from(first));
  }

  // Counts what Corpus::append() will make of the stream.
  void tally(std::span<const Token> entries) {
    DataCounts& counts = stream_.counts;
    for (const Token entry : entries) {
      const bool in_document = previous_.value_or(kBorder) != kBorder;
      const bool has_input = in_document || (previous_ && borders_are_tokens_);
      if (entry != kBorder || (in_document && borders_are_tokens_)) {
        counts.tokens += 1;
        counts.target_tokens += has_input ? 1 : 0;
        counts.examples += in_document ? 0 : 1;
      }
      stream_.fingerprint = fingerprint_with(stream_.fingerprint, entry);
      previous_ = entry;
    }
  }

  const Sources& sources_;
  const Tokenizer& tokenizer_;
  const TokenizeOptions& options_;
  ScratchTokens* scratch_;
  bool borders_are_tokens_;
  ReadingProgress progress_{sources_, options_};

  TokenStream stream_;
  std::optional<Token> previous_;
};

}  // namespace

TokenStream read_token_stream(const Sources& sources, const Tokenizer& tokenizer, const TokenizeOptions& options,
                              ScratchTokens* scratch) {
  TokenStream stream = StreamReader(sources, tokenizer, options, scratch).read();
  require(stream.counts.target_tokens > 0, "there is no text to predict in {}{}", sources.files.front().path.string(),
          sources.files.size() > 1 ? " or the other files" : "");
  return stream;
}

}  // namespace treadle
