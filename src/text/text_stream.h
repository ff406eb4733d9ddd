// Tokens to text as they are generated.
#pragma once

#include <string>
#include <vector>

#include "text/tokenizer.h"

namespace treadle {

// What push() and finish() return is always whole UTF-8. Joined, it is decode() of the tokens, up to the first stop
// string to be completed, and it does not depend on how the text is divided into tokens.
class TextStream {
 public:
  // A continuation, such as what follows a prompt, keeps its leading space. `tokenizer` must outlive the stream.
  explicit TextStream(const Tokenizer& tokenizer, std::vector<std::string> stops = {},
                      TextPart part = TextPart::kStart);

  // The text that is now certain. What may yet become a character or a stop string is held back.
  std::string push(Token token);
  // What was held back, once no token follows.
  std::string finish();
  // Instead of finish(), for a text that another stream will go on with: the bytes held back, for its resume().
  std::string pause() const { return held_ + unfinished_; }
  // Returns the text that is now certain.
  std::string resume(std::string_view held) { return push_bytes(held); }
  // Whether a stop string has appeared. Nothing more comes out after that.
  bool stopped() const { return stopped_; }

 private:
  std::string push_bytes(std::string_view bytes);
  void accept(std::string_view bytes);
  size_t possible_stop_size() const;
  std::string release(size_t size);

  const Tokenizer& tokenizer_;
  std::vector<std::string> stops_;
  std::string unfinished_;  // the start of a character
  std::string held_;        // whole characters, not yet released
  bool expects_leading_space_;
  bool stopped_ = false;
};

}  // namespace treadle
