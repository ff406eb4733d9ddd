#include "generate/scorer.h"

#include <algorithm>
#include <utility>

#include "ops/pointwise.h"

namespace treadle {

Scorer::Scorer(Backend& backend, const Architecture& architecture, Binder binder)
    : backend_(backend),
      architecture_(architecture),
      binder_(std::move(binder)),
      compiler_(backend),
      outline_(architecture) {}

std::vector<float> Scorer::losses(const TokenBatch& batch) {
  constexpr int32_t kPieceTokens = 4096;
  const int64_t most = outline_.is_endless() ? kPieceTokens : kLongestSequence;
  std::vector<float> result;
  std::vector<Sequence> packed;
  for (const int32_t length : batch.lengths) {
    outline_.require_positions(length);
    if (!packed.empty() && packed.back().end() + length > most) score(batch, std::exchange(packed, {}), false, result);
    if (length <= most) {
      packed.push_back({.start = packed.empty() ? 0 : static_cast<int32_t>(packed.back().end()), .length = length});
      continue;
    }
    for (Sequence piece; piece.position < length; piece.position += piece.length) {
      piece.length = std::min(kPieceTokens, length - piece.position);
      score(batch, {&piece, 1}, true, result);
    }
  }
  if (!packed.empty()) score(batch, packed, false, result);
  return result;
}

void Scorer::score(const TokenBatch& batch, std::span<const Sequence> sequences, bool in_pieces,
                   std::vector<float>& losses) {
  const int64_t count = sequences.back().end();
  Pass& pass = pass_for(bucket_for(count), in_pieces);
  pass.batch.write(std::span(batch.tokens).subspan(losses.size(), count), sequences);
  write_padded(backend_, pass.targets, std::span(batch.targets).subspan(losses.size(), count));
  pass.program->run();
  losses.resize(losses.size() + count);
  backend_.read_bytes(pass.losses, std::as_writable_bytes(std::span(losses).last(count)));
}

Scorer::Pass& Scorer::pass_for(int64_t tokens, bool in_pieces) {
  if (const auto found = passes_.find({tokens, in_pieces}); found != passes_.end()) return found->second;
  Pass pass{BatchTensors(backend_, tokens), backend_.allocate(i32({tokens})), backend_.allocate(f32({tokens}))};
  Graph graph;
  Bindings bindings{std::bind_front(binder_, std::ref(graph))};
  if (in_pieces) {
    if (!store_) store_.emplace(backend_, outline_, 1, kLongestSequence);
    bindings.state = [&](const std::string& name, int64_t /*width*/) { return store_->state(graph, name); };
  }
  const Prediction prediction = architecture_.forward({graph, bindings}, pass.batch.bind(graph));
  store(graph.tensor(pass.losses), prediction.losses(graph.tensor(pass.targets)));
  pass.program = compiler_.compile(std::move(graph));
  return passes_.emplace(std::pair(tokens, in_pieces), std::move(pass)).first->second;
}

}  // namespace treadle
