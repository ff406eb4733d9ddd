// Choosing tokens where their logits are, so that a GPU sends back a token and not a vocabulary.
#pragma once

#include <map>

#include "generate/penalties.h"
#include "generate/sampler.h"
#include "graph/backend.h"

namespace treadle {

// How one row's token is chosen.
struct Choice {
  Sampler* sampler;
  Penalties* penalties = nullptr;
  int64_t vocab_size = std::numeric_limits<int64_t>::max();  // A model's may be padded with ids that have no text.
};

// Both ways give the same distribution, but not the same token for one random number.
class Chooser {
 public:
  // `logits` is [rows, vocabulary], and its rows are a bucket_for().
  Chooser(Backend& backend, Tensor logits, bool on_device)
      : backend_(&backend), logits_(std::move(logits)), on_device_(on_device) {}

  // A token for each of the first rows. Logits with a NaN or no finite maximum are an error.
  std::vector<Token> choose(std::span<const Choice> choices);

 private:
  struct Drawing {
    Tensor requests;
    Tensor tokens;
    std::unique_ptr<Program> program;
  };

  std::vector<Token> choose_on_host(std::span<const Choice> choices);
  std::vector<Token> choose_on_device(std::span<const Choice> choices);
  Drawing& drawing_for(int64_t rows, int64_t request_width);

  Backend* backend_;
  Tensor logits_;
  bool on_device_;
  std::vector<float> host_logits_;
  std::map<std::pair<int64_t, int64_t>, Drawing> drawings_;  // By the shape of their requests.
};

}  // namespace treadle
