#include "ops/sample_request.h"

#include <algorithm>
#include <cassert>
#include <cmath>

namespace treadle {

void SampleRequest::encode(std::span<float> row) const {
  assert(std::ssize(row) >= width_for(std::ssize(counts)));
  const auto set = [&](size_t field, auto number) { row[field] = static_cast<float>(number); };
  std::ranges::fill(row, 0.0F);
  set(kVocabSize, vocab_size);
  // Beyond these a GPU's division fails, and the distribution has long stopped changing.
  set(kTemperature, sampling.temperature == 0 ? 0 : std::clamp(sampling.temperature, 1e-30, 1e30));
  set(kTopK, sampling.top_k < vocab_size ? sampling.top_k : 0);
  set(kTopP, sampling.top_p);
  set(kMinP, sampling.min_p);
  set(kRandom, std::floor(random * 0x1p24) * 0x1p-24);  // Rounding could make it 1.
  set(kRepeat, penalties.repeat);
  set(kPresence, penalties.presence);
  set(kFrequency, penalties.frequency);
  for (size_t field = kFieldCount; const auto& [token, count] : counts) {
    if (token < 0 || token >= vocab_size) continue;
    set(field++, token);
    set(field++, count);
  }
}

RequestSampler::RequestSampler(int64_t vocab_size) {
  penalized_.reserve(vocab_size);
  shortlist_.reserve(vocab_size);
}

Token RequestSampler::sample(std::span<const float> logits, std::span<const float> request) {
  using enum SampleRequest::Field;
  const auto whole = [&](size_t field) { return static_cast<int64_t>(request[field]); };
  penalized_.assign(logits.begin(), logits.begin() + std::min(whole(kVocabSize), std::ssize(logits)));
  const PenaltyOptions penalties{
      .repeat = request[kRepeat], .presence = request[kPresence], .frequency = request[kFrequency]};
  for (size_t field = kFieldCount; field < request.size(); field += 2) {
    const int64_t token = whole(field);
    if (whole(field + 1) == 0 || token >= std::ssize(penalized_)) continue;
    penalized_[token] = penalties.penalize(logits[token], whole(field + 1));
  }
  const Token best = likeliest(penalized_);
  if (best == kNoChoice || request[kTemperature] == 0) return best;
  shortlist_.keep(penalized_, best, {request[kTemperature], whole(kTopK), request[kTopP], request[kMinP]});
  shortlist_.sort();
  return shortlist_.draw(request[kRandom]);
}

}  // namespace treadle
