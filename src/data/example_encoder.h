// From one record, or one part of a plain document, to the sequences that it trains.
#pragma once

#include "chat/chat_format.h"
#include "data/dataset.h"
#include "data/document_cutter.h"

namespace treadle {

struct EncodedRecord {
  std::vector<Example> examples;  // Each has a target, which is not its first token.
  std::string why_dropped;        // If there are none. Follows "the record".
  bool is_cut = false;
  bool is_chat = false;
};

// Safe to use from several threads.
class ExampleEncoder {
 public:
  explicit ExampleEncoder(const DatasetOptions& options);

  // Errors name the cause, and leave the place to the caller.
  EncodedRecord encode_record(std::string_view json) const;
  // All of it is trained, in as many sequences as the limit needs.
  EncodedRecord encode_text(const DocumentPart& part) const;

 private:
  Example join(const Json& messages) const;

  std::shared_ptr<const Tokenizer> tokenizer_;
  ChatFormat format_;
  size_t most_tokens_;
  std::optional<Token> opener_;
  std::optional<Token> closer_;
};

}  // namespace treadle
