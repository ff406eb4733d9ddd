#include "data/parallel_encoder.h"

#include <algorithm>
#include <utility>

#include "data/stored_tokens.h"

namespace treadle {
namespace {

// Milliseconds of work, against the tens of microseconds that starting a thread takes.
constexpr size_t kJobBytes = 1 << 18;

}  // namespace

ParallelEncoder::ParallelEncoder(const Tokenizer& tokenizer, int threads,
                                 std::function<void(std::span<const Token>)> take)
    : tokenizer_(tokenizer), threads_(std::max(threads, 1)), take_(std::move(take)) {}

void ParallelEncoder::add(const DocumentPart& part) {
  parts_.push_back({std::string(part.text), part.first, part.last});
  bytes_ += sizeof(Part) + part.text.size();
  if (bytes_ >= kJobBytes) start_job();
}

void ParallelEncoder::flush() {
  if (!parts_.empty()) start_job();
  wait_until_at_most(0);
}

void ParallelEncoder::start_job() {
  auto encode = [&tokenizer = tokenizer_, parts = std::exchange(parts_, {})] {
    std::vector<Token> tokens;
    for (const Part& part : parts) {
      const std::vector<Token> ids =
          tokenizer.encode_part(part.text, Specials::kAsText, part.first ? TextPart::kStart : TextPart::kContinuation);
      tokens.insert(tokens.end(), ids.begin(), ids.end());
      if (part.last) tokens.push_back(kBorder);
    }
    return tokens;
  };
  bytes_ = 0;
  wait_until_at_most(threads_ - 1);
  jobs_.push_back(std::async(threads_ > 1 ? std::launch::async : std::launch::deferred, std::move(encode)));
}

void ParallelEncoder::wait_until_at_most(size_t jobs) {
  for (; jobs_.size() > jobs; jobs_.pop_front()) take_(jobs_.front().get());
}

}  // namespace treadle
