// Tokenizes documents on several threads, and hands the tokens back in order on the caller's.
#pragma once

#include <deque>
#include <functional>
#include <future>

#include "data/document_cutter.h"
#include "text/tokenizer.h"

namespace treadle {

class ParallelEncoder {
 public:
  // `take` gets the tokens, with a kBorder after each document.
  ParallelEncoder(const Tokenizer& tokenizer, int threads, std::function<void(std::span<const Token>)> take);

  void add(const DocumentPart& part);
  // Returns once `take` has had everything added so far.
  void flush();

 private:
  struct Part {
    std::string text;
    bool first;
    bool last;
  };

  void start_job();
  void wait_until_at_most(size_t jobs);

  const Tokenizer& tokenizer_;
  size_t threads_;
  std::function<void(std::span<const Token>)> take_;
  std::vector<Part> parts_;  // The next job.
  size_t bytes_ = 0;
  std::deque<std::future<std::vector<Token>>>
      jobs_;  // Destroying one waits for it, so an exception leaves none behind.
};

}  // namespace treadle
