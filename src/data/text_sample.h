// A bounded part of the text, to learn a tokenizer from.
#pragma once

#include <functional>
#include <string_view>

#include "data/sources.h"

namespace treadle {

struct SampleOptions {
  int64_t max_bytes = 100'000'000;
  double held_out_share = 0.1;                // This share of the files' bytes, at their end, is left out.
  std::string end_of_text = "<|endoftext|>";  // The spelling of the EOS to be, which ends a document too.
};

// Gives `take` documents, or parts of long ones, spread evenly over the text. They are UTF-8 and hold no separator.
void sample_text(const Sources& sources, const SampleOptions& options,
                 const std::function<void(std::string_view)>& take);

}  // namespace treadle
