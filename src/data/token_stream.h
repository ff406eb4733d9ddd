// The one pass over all the data: it tokenizes the text, checks the shards, and counts and fingerprints both.
#pragma once

#include <vector>

#include "data/corpus.h"
#include "data/stored_tokens.h"

namespace treadle {

// Tokens and borders. Position i of a Corpus has entry i as its input and entry i + 1 as its target.
struct TokenStream {
  std::vector<StoredTokens> runs;  // End to end: a run for each shard and for each row of text files.
  DataCounts counts;
  uint64_t fingerprint = 0;
};

// With no `scratch`, the runs of text are left out. Throws unless there is a target.
TokenStream read_token_stream(const Sources& sources, const Tokenizer& tokenizer, const TokenizeOptions& options,
                              ScratchTokens* scratch);

}  // namespace treadle
