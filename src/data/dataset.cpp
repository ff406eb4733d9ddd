#include "data/dataset.h"

#include <algorithm>

#include "data/example_dataset.h"
#include "data/example_stream.h"
#include "data/text_dataset.h"

namespace treadle {

std::shared_ptr<const Dataset> open_dataset(const Sources& sources, const DatasetOptions& options) {
  if (sources.has_examples()) return example_dataset(ExampleSet::open(sources, options));
  return text_dataset({sources, *options.tokenizer, options.scratch_folder, options.tokenizing});
}

DataSurvey survey_dataset(const Sources& sources, const DatasetOptions& options) {
  if (!sources.has_examples()) {
    const DataCounts counts = count_tokens(sources, *options.tokenizer, options.tokenizing);
    return {.counts = counts, .size = counts.target_tokens};
  }
  DataSurvey survey;
  survey.counts = read_examples(sources, options, [&](const Example& example, int64_t /*record*/) {
    survey.size += std::ssize(example.tokens) - 1;
    survey.longest_example = std::max(survey.longest_example, std::ssize(example.tokens));
    if (!survey.first_example) survey.first_example = example;
  });
  return survey;
}

int64_t target_bytes(const TokenBatch& batch, const Tokenizer& tokenizer) {
  int64_t bytes = 0;
  for (size_t at = 0; at < batch.targets.size(); ++at) {
    const Token target = batch.targets[at];
    if (target == kIgnoredTarget || tokenizer.is_special(target)) continue;
    const std::string_view piece = tokenizer.piece(target);
    const bool starts_document = batch.tokens[at] == tokenizer.bos() || batch.tokens[at] == tokenizer.eos();
    const bool has_added_space = starts_document && tokenizer.adds_leading_space() && piece.starts_with(' ');
    bytes += std::ssize(piece) - (has_added_space ? 1 : 0);
  }
  return bytes;
}

}  // namespace treadle
