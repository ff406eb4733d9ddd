// What a trace of one token shows about a model's needs, before anything is allocated.
#pragma once

#include <limits>
#include <map>
#include <optional>

#include "models/architecture.h"

namespace treadle {

// Positions have 32 bits.
inline constexpr int64_t kLongestSequence = std::numeric_limits<int32_t>::max();

inline DType cache_dtype(Precision precision) { return precision == Precision::kF32 ? DType::kF32 : DType::kF16; }

// A matrix inside a layer that one plain product reads, in training and in decoding alike.
struct LinearLayer {
  int64_t in;
  int64_t out;
  bool transposed;  // It is [in, out], as in GPT-2.
  bool thin;
};

struct Outline {
  explicit Outline(const Architecture& architecture);

  // Whether a sequence of any length takes the same memory, and nothing in the model bounds its length.
  bool is_endless() const { return cache_widths.empty() && !learned_positions; }
  // What the caches of a sequence grow by with each token: on all of a backend's devices, or only on `device`.
  int64_t cache_bytes_per_token(const Backend& backend, const Backend* device = nullptr) const;
  // What the recurrent states of a sequence take, however long it is. Likewise.
  int64_t state_bytes(const Backend& backend, const Backend* device = nullptr) const;
  // Of `embedding` or `head`.
  int64_t width_of(std::string_view table) const;
  // Throws if a sequence of `tokens` would pass the learned positions.
  void require_positions(int64_t tokens) const;
  // How many weights belong to experts that none of `tokens` chooses, on average, if the routing is even.
  double idle_weights(int64_t tokens) const;

  std::vector<Parameter> parameters;
  std::map<std::string, int64_t> cache_widths;  // By name.
  std::map<std::string, int64_t> state_widths;
  std::map<std::string, int> keeping_layers;         // Of both.
  std::map<std::string, LinearLayer> linear_layers;  // By the weight's name.
  std::map<int, Shape> scan_states;                  // By layer: [heads, key_dim, value_dim].
  std::string embedding;                             // The names of these two parameters.
  std::string head;
  int64_t width = 0;  // Of what the head reads.
  int layers = 0;
  bool tied_head = false;                    // The head is the table of embeddings.
  std::optional<int64_t> learned_positions;  // The rows of a table that is looked up by position.
  int64_t looked_up_weights = 0;             // In tables of which a token reads one row.
  std::map<double, int64_t> expert_weights;  // By the share of its layer's experts that a token chooses.
};

}  // namespace treadle
