#include "generate/chooser.h"

#include <algorithm>
#include <bit>

#include "generate/budget.h"
#include "ops/sample.h"

namespace treadle {

std::vector<Token> Chooser::choose(std::span<const Choice> choices) {
  assert(std::ssize(choices) <= logits_.type.rows());
  if (choices.empty()) return {};
  return on_device_ ? choose_on_device(choices) : choose_on_host(choices);
}

std::vector<Token> Chooser::choose_on_host(std::span<const Choice> choices) {
  const int64_t width = logits_.type.columns();
  host_logits_.resize(choices.size() * width);
  backend_->read_bytes(logits_, std::as_writable_bytes(std::span(host_logits_)));
  std::vector<Token> tokens;
  tokens.reserve(choices.size());
  for (const Choice& choice : choices) {
    const std::span<const float> row(&host_logits_[tokens.size() * width], std::min(width, choice.vocab_size));
    tokens.push_back(choice.sampler->sample(choice.penalties != nullptr ? choice.penalties->apply(row) : row));
  }
  return tokens;
}

std::vector<Token> Chooser::choose_on_device(std::span<const Choice> choices) {
  constexpr size_t kLeastCounts = 64;
  std::vector<SampleRequest> requests(bucket_for(std::ssize(choices)), {.sampling = {.temperature = 0}});
  size_t counts = kLeastCounts;
  for (size_t row = 0; row < choices.size(); ++row) {
    requests[row].vocab_size = std::min(logits_.type.columns(), choices[row].vocab_size);
    choices[row].sampler->add_to(requests[row]);
    if (choices[row].penalties != nullptr) choices[row].penalties->add_to(requests[row]);
    counts = std::max(counts, std::bit_ceil(requests[row].counts.size()));
  }
  const int64_t width = SampleRequest::width_for(static_cast<int64_t>(counts));
  std::vector<float> numbers(requests.size() * width);
  for (size_t row = 0; row < requests.size(); ++row)
    requests[row].encode(std::span(numbers).subspan(row * width, width));

  const Drawing& drawing = drawing_for(std::ssize(requests), width);
  backend_->write(drawing.requests, numbers);
  drawing.program->run();
  const std::vector<float> drawn = backend_->read(drawing.tokens);
  std::vector<Token> tokens(choices.size());
  for (size_t row = 0; row < tokens.size(); ++row) tokens[row] = require_token(static_cast<Token>(drawn[row]));
  return tokens;
}

Chooser::Drawing& Chooser::drawing_for(int64_t rows, int64_t request_width) {
  if (const auto found = drawings_.find({rows, request_width}); found != drawings_.end()) return found->second;
  Drawing drawing{backend_->allocate(f32({rows, request_width})), backend_->allocate(f32({rows, 1}))};
  Graph graph;
  const Value logits = graph.tensor(logits_.slice(0, {rows, logits_.type.columns()}));
  graph.add_into(Sample{}, {logits, graph.tensor(drawing.requests)}, {graph.tensor(drawing.tokens)});
  drawing.program = backend_->compile(std::move(graph));
  return drawings_.emplace(std::pair(rows, request_width), std::move(drawing)).first->second;
}

}  // namespace treadle
