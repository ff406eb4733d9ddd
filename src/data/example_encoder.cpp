#include "data/example_encoder.h"

#include <algorithm>
#include <limits>

#include "core/error.h"
#include "data/record_kinds.h"

namespace treadle {
namespace {

// The length of the longest start of at most `most` tokens that ends with a target, or 0.
size_t length_to_last_target(const Example& example, size_t most) {
  size_t length = std::min(most, example.tokens.size());
  while (length > 0 && !example.trained[length - 1]) --length;
  return length;
}

}  // namespace

ExampleEncoder::ExampleEncoder(const DatasetOptions& options)
    : tokenizer_(options.tokenizer),
      format_(options.tokenizer, options.chat_template),
      most_tokens_(options.most_example_tokens > 0 ? std::max<int64_t>(options.most_example_tokens, 2)
                                                   : std::numeric_limits<int32_t>::max()),
      opener_(tokenizer_->bos() ? tokenizer_->bos() : tokenizer_->eos()),
      closer_(tokenizer_->eos() ? tokenizer_->eos() : tokenizer_->bos()) {}

// Only the end is ever cut off: an answer without the start of its question would teach the model to make things up.
EncodedRecord ExampleEncoder::encode_record(std::string_view json) const {
  const Lesson lesson = read_lesson(parse_json(json, "the record"));
  if (!lesson.has_answer()) return {.why_dropped = "has no answer to train on"};
  if (!lesson.has_prompt()) return {.why_dropped = R"(has no prompt; give text that stands alone as "text")"};

  EncodedRecord result{.is_chat = !lesson.is_pair || !format_.is_built_in()};
  std::vector<Example> whole =
      result.is_chat ? format_.examples(lesson.conversation) : std::vector{join(lesson.conversation.messages)};
  for (Example& example : whole) {
    if (example.tokens.empty()) continue;
    example.trained[0] = false;
    const size_t length = length_to_last_target(example, most_tokens_);
    if (example.tokens.size() > most_tokens_) {
      result.is_cut |= length < length_to_last_target(example, example.tokens.size());
      example.tokens.resize(length);
      example.trained.resize(length);
    }
    if (length > 0) result.examples.push_back(std::move(example));
  }
  if (!result.examples.empty()) return result;
  return {.why_dropped = result.is_cut
                             ? fmt::format("has no answer within its first {} tokens; raise --seq-len, or -c for eval",
                                           most_tokens_)
                             : "has no answer that the chat template shows"};
}

// The prompt is encoded alone, as it is when the model is asked.
Example ExampleEncoder::join(const Json& messages) const {
  const auto content = [&](size_t index) { return messages[index]["content"].get<std::string>(); };
  const size_t answer = messages.size() - 1;
  const std::string prompt = answer == 1 ? content(0) : content(0) + "\n\n" + content(1);

  Example example{tokenizer_->encode(prompt, Specials::kAsText)};
  if (opener_ && tokenizer_->adds_bos()) example.tokens.insert(example.tokens.begin(), *opener_);
  example.trained.resize(example.tokens.size(), false);
  example.tokens.append_range(tokenizer_->encode_part(content(answer), Specials::kAsText, TextPart::kContinuation));
  if (closer_) example.tokens.push_back(*closer_);
  example.trained.resize(example.tokens.size(), true);
  return example;
}

EncodedRecord ExampleEncoder::encode_text(const DocumentPart& part) const {
  std::vector<Token> tokens =
      tokenizer_->encode_part(part.text, Specials::kAsText, part.first ? TextPart::kStart : TextPart::kContinuation);
  if (part.first && opener_) tokens.insert(tokens.begin(), *opener_);
  if (part.last && closer_) tokens.push_back(*closer_);

  EncodedRecord result;
  for (size_t first = 0; first + 1 < tokens.size(); first += most_tokens_ - 1) {
    const size_t length = std::min(most_tokens_, tokens.size() - first);
    Example& example = result.examples.emplace_back();
    example.tokens.assign_range(std::span(tokens).subspan(first, length));
    example.trained.assign(length, true);
    example.trained[0] = false;
  }
  return result;
}

}  // namespace treadle
