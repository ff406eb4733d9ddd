// What an adapter adds to an architecture, without the numbers. It rewrites the traced graph, so no model knows of it.
#pragma once

#include <map>
#include <set>

#include "models/architecture.h"

namespace treadle {

inline constexpr int64_t kHighestRank = 4096;

struct Tuning {
  // A weight [out, in] gains scale * B A, with A [rank, in] and B [out, rank].
  struct LowRank {
    int64_t rank;
    float scale;
  };

  std::map<std::string, LowRank> low_ranks;  // By the weight's name.
  std::vector<Token> rows;                   // These tokens' rows of the embedding and of the head each gain a vector.
  bool has_starts = false;                   // Every scan starts from a state of its own.
  std::set<int> steered_layers;              // Their results each gain a vector.
};

// Such as "LoRA of rank 16 on 210 weights".
std::string describe(const Tuning& tuning);

// The names of the parameters that a tuning adds.
std::string low_rank_a(std::string_view weight);
std::string low_rank_b(std::string_view weight);
std::string row_changes(std::string_view weight);  // [rows, width]
std::string start_state(int layer);                // [heads, key_dim, value_dim]
std::string direction(int layer);                  // [width]

// With `rows` there are two more, which are never trained. One has a row for each token, with a 1 in its column if it
// is among them. The other is the head with that beside it, in `head_padding` more columns: the changes to the logits
// then come out of the head's own product, and the head stays frozen and quantized.
inline constexpr std::string_view kRowMarks = "row_marks";
inline constexpr std::string_view kWidenedHead = "widened_head";

// Every low-rank weight is one of Outline::linear_layers.
std::shared_ptr<const Architecture> tuned_architecture(std::shared_ptr<const Architecture> base, Tuning tuning,
                                                       int64_t head_padding);

// By layer, in a graph that a model was traced into: what each passes on to the next.
std::map<int, ValueId> layer_results(const Graph& graph);

}  // namespace treadle
