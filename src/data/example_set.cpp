#include "data/example_set.h"

#include "data/example_stream.h"

namespace treadle {

ExampleSet ExampleSet::open(const Sources& sources, const DatasetOptions& options) {
  ExampleSet set;
  ScratchTokens scratch(options.scratch_folder, 2 * options.tokenizer->vocab_size());
  set.counts = read_examples(sources, options, [&](const Example& example, int64_t record) {
    std::vector<Token> marked = example.tokens;
    for (size_t at = 0; at < marked.size(); ++at) {
      marked[at] = 2 * marked[at] + (example.trained[at] ? 1 : 0);
      set.fingerprint = fingerprint_with(set.fingerprint, marked[at]);
    }
    set.fingerprint = fingerprint_with(set.fingerprint, static_cast<Token>(-1 - record));
    set.entries.push_back({scratch.size(), record, static_cast<int32_t>(marked.size() - 1)});
    scratch.write(marked);
  });
  set.stored = scratch.map_from(0);
  return set;
}

Example ExampleSet::read(const Entry& entry) const {
  Example example{std::vector<Token>(entry.inputs + 1)};
  stored.read(entry.first, example.tokens);
  for (Token& token : example.tokens) {
    example.trained.push_back(token % 2 == 1);
    token /= 2;
  }
  return example;
}

void ExampleSet::append(const Entry& entry, TokenBatch& batch) const {
  const Example example = read(entry);
  for (int32_t at = 0; at < entry.inputs; ++at) {
    batch.tokens.push_back(example.tokens[at]);
    batch.targets.push_back(example.trained[at + 1] ? example.tokens[at + 1] : kIgnoredTarget);
  }
  batch.lengths.push_back(entry.inputs);
}

}  // namespace treadle
