#include "data/token_stream.h"

#include <algorithm>
#include <bit>
#include <optional>
#include <utility>

#include "core/error.h"
#include "data/documents.h"
#include "data/parallel_encoder.h"

namespace treadle {
namespace {

// Without the line ends that llama2.c's tokenizer.bin puts around it.
std::string eos_spelling(const Tokenizer& tokenizer) {
  const std::optional<Token> eos = tokenizer.eos();
  std::string spelling(eos ? tokenizer.piece(*eos) : "");
  spelling.erase(spelling.find_last_not_of(kWhiteSpace) + 1);
  return spelling.erase(0, spelling.find_first_not_of(kWhiteSpace));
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
      report(shard.offset + first * shard.id_bytes);
      block.resize(std::min(kBlockTokens, shard.count - first));
      shard.read(first, block);
      tally(block);
    }
    stream_.runs.push_back(shard);
    finish_file(file);
  }

  void read_texts(std::span<const SourceFile> files) {
    const int64_t first = scratch_ != nullptr ? scratch_->size() : 0;
    const auto keep = [&](std::span<const Token> tokens) {
      tally(tokens);
      if (scratch_ != nullptr) scratch_->write(tokens);
    };
    keep({&kBorder, 1});

    ParallelEncoder encoder(tokenizer_, options_.threads, keep);
    DocumentCutter cutter({.separators = {sources_.options.document_separator, eos_spelling(tokenizer_)},
                           .last_cut = [&](std::string_view text) { return tokenizer_.last_cut(text); }},
                          [&](const DocumentPart& part) { encoder.add(part); });
    for (const SourceFile& file : files) {
      stream_.counts.dropped += read_documents(file, sources_.options.text_field, file.bytes, cutter,
                                               [&](int64_t offset) { report(offset); });
      finish_file(file);
    }
    encoder.flush();
    if (scratch_ != nullptr) stream_.runs.push_back(scratch_->map_from(first));
  }

  // Counts what Corpus::append() will make of the stream.
  void tally(std::span<const Token> entries) {
    constexpr uint64_t kOddMultiplier = 0x9FB21C651E98DF25;
    DataCounts& counts = stream_.counts;
    for (const Token entry : entries) {
      const bool in_document = previous_.value_or(kBorder) != kBorder;
      const bool has_input = in_document || (previous_ && borders_are_tokens_);
      if (entry != kBorder || (in_document && borders_are_tokens_)) {
        counts.tokens += 1;
        counts.target_tokens += has_input ? 1 : 0;
        counts.examples += in_document ? 0 : 1;
      }
      // Each step is one to one, so changing any single entry changes the fingerprint.
      stream_.fingerprint = std::rotl((stream_.fingerprint + static_cast<uint32_t>(entry) + 1) * kOddMultiplier, 29);
      previous_ = entry;
    }
  }

  // Passes on the progress within the current file, once a megabyte and at the very end.
  void report(int64_t offset) {
    constexpr int64_t kReportBytes = 1'000'000;
    const int64_t position = file_start_ + offset;
    if (!options_.progress || position < std::min(next_report_, total_bytes_)) return;
    next_report_ = position + kReportBytes;
    options_.progress(position);
  }

  void finish_file(const SourceFile& file) {
    report(file.bytes);
    file_start_ += file.bytes;
  }

  const Sources& sources_;
  const Tokenizer& tokenizer_;
  const TokenizeOptions& options_;
  ScratchTokens* scratch_;
  bool borders_are_tokens_;
  int64_t total_bytes_ = sources_.bytes();

  TokenStream stream_;
  std::optional<Token> previous_;
  int64_t file_start_ = 0;
  int64_t next_report_ = 0;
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
