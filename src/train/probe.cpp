#include "train/probe.h"

#include <algorithm>
#include <nlohmann/json.hpp>
#include <numeric>

#include "train/evaluation.h"
#include "train/run_folder.h"

namespace treadle {

void save_probe(const Path& run, const Dataset& data, int64_t seq_len) {
  constexpr int64_t kProbeTokens = 1024;
  TokenBatch probe;
  for_each_batch(data, {.window = seq_len, .most_tokens = kProbeTokens}, [&](const TokenBatch& batch) {
    probe.tokens.append_range(batch.tokens);
    probe.targets.append_range(batch.targets);
    probe.lengths.append_range(batch.lengths);
  });
  if (probe.tokens.empty()) return;
  write_file(probe_file(run),
             json_text({{"tokens", probe.tokens}, {"targets", probe.targets}, {"lengths", probe.lengths}}));
}

std::optional<TokenBatch> load_probe(const Path& run, int64_t vocab_size) {
  const Path file = probe_file(run);
  if (!exists(file)) return {};
  TokenBatch probe;
  try {
    const Json json = read_json(file);
    probe = {json.at("tokens"), json.at("targets"), json.at("lengths")};
  } catch (const Json::exception&) {  // NOLINT(bugprone-empty-catch): it is refused below.
  }
  require(probe.targets.size() == probe.tokens.size() && probe.target_count() > 0 &&
              std::accumulate(probe.lengths.begin(), probe.lengths.end(), int64_t{0}) == std::ssize(probe.tokens) &&
              std::ranges::min(probe.lengths) > 0 && std::ranges::max(probe.targets) < vocab_size,
          "{} is damaged; remove it", file.string());
  return probe;
}

double probe_loss(Scorer& scorer, const TokenBatch& probe) {
  const std::vector<float> losses = scorer.losses(probe);
  return std::accumulate(losses.begin(), losses.end(), 0.0) / static_cast<double>(probe.target_count());
}

}  // namespace treadle
