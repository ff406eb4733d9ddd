// Flash attention, forward: a running softmax over spans of keys.
//
// A tile of queries is some tokens of one head. A task holds several tiles that share their keys, so it widens and
// packs each span of keys and values once for all of them.
#include <cmath>
#include <limits>

#include "backends/cpu/kernels/attention_forward.h"

namespace treadle::cpu {
namespace {

// The depth of the product with the values. A tile of scores then takes 32 KiB.
constexpr int64_t kSpanKeys = 2 * kKeyTile;
constexpr int64_t kMostTiles = 8;
// What a task's queries and sums may take of the level-2 cache.
constexpr int64_t kHeldBytes = 512 << 10;

// Keys have outliers that bf16's 8 bits would round badly. int16 rounds less than the cache did, and is as fast.
Precision tile_precision(const Plan& plan, const ForwardAttention& kernel) {
  const bool exact = kernel.stored->element_bytes == sizeof(float) || plan.precision() == Precision::kF32;
  return exact || plan.simd().fastest == Precision::kF32 ? Precision::kF32 : Precision::kInt16;
}

struct TiledAttention : ForwardAttention {
  TiledAttention(Plan& plan, const ForwardAttention& forward)
      : ForwardAttention(forward),
        routines(&plan.simd().at(tile_precision(plan, forward))),
        products(plan.simd(), tile_precision(plan, forward)) {
    const int64_t tile_bytes = in.query_tile * (in.key_dim / routines->step_depth + in.value_dim) * sizeof(Word);
    const int64_t fair_share = ceil_div(in.q.rows, in.query_tile) * in.form.heads / (4 * plan.threads());
    const int64_t tiles = std::clamp<int64_t>(std::min(kHeldBytes / tile_bytes, fair_share), 1, kMostTiles);
    task_heads = std::min(tiles, in.group());
    while (in.group() % task_heads != 0) --task_heads;
    task_tokens = tiles / task_heads * in.query_tile;
  }

  const ProductRoutines* routines;
  Products products;
  int64_t task_heads;  // No result depends on these two.
  int64_t task_tokens;
};

// Some heads of one group, on one thread.
class TileTask {
 public:
  TileTask(const TiledAttention& kernel, Scratch& scratch)
      : kernel_(kernel),
        in_(kernel.in),
        widened_(scratch.take(kSpanKeys * std::max(in_.key_dim, in_.value_dim))),
        scores_(scratch.take(kSpanKeys * in_.query_tile)),
        keys_(room(Side::kLeft, true, kSpanKeys, in_.key_dim, scratch)),
        values_(room(Side::kRight, false, in_.value_dim, kSpanKeys, scratch)),
        weights_(room(Side::kRight, false, in_.query_tile, kSpanKeys, scratch)) {
    for (Tile& tile : std::span(tiles_).first(kernel.task_heads * kernel.task_tokens / in_.query_tile)) {
      tile.queries = room(Side::kRight, true, in_.query_tile, in_.key_dim, scratch);
      tile.mixed = scratch.matrix(in_.query_tile, round_up(in_.value_dim, in_.simd->lanes));
    }
  }

  void attend(const Sequence& sequence, Range tokens, int64_t first_head) {
    const int64_t past = kernel_.paged() ? sequence.position : 0;
    const int64_t key_count = past + sequence.length;
    const std::span tiles = std::span(tiles_).first(kernel_.task_heads * ceil_div(tokens.count, in_.query_tile));
    const auto query_rows = [&](Ref<float> all, const Tile& tile) {
      return in_.query_head(all, tile.head).row_block(sequence.start + tile.tokens.first, tile.tokens.count);
    };
    for (int64_t index = 0; Tile& tile : tiles) {
      const Range own = piece(tokens.count, in_.query_tile, index / kernel_.task_heads);
      tile.tokens = {tokens.first + own.first, own.count};
      tile.head = first_head + index++ % kernel_.task_heads;
      tile.mask.emplace(in_.form, Range{past + tile.tokens.first, own.count}, key_count);
      tile.started = false;
      tile.largest.fill(std::numeric_limits<float>::lowest());
      tile.sum.fill(0);
      kernel_.products.pack({query_rows(in_.q, tile), true}, tile.queries, 0);
    }

    // A span is packed whole, whichever tiles are here, because its values are rounded together.
    const int64_t end = tiles.back().mask->seen().end;
    for (int64_t index = tiles.front().mask->seen().begin / kSpanKeys; index * kSpanKeys < end; ++index) {
      const Range span = piece(key_count, kSpanKeys, index);
      const int64_t kv_head = first_head / in_.group();
      kernel_.products.pack({widen(in_.k, sequence, span, kv_head, in_.key_dim), true}, keys_, 0);
      kernel_.routines->pack_right_columns(widen(in_.v, sequence, span, kv_head, in_.value_dim), values_.view(0, 0));
      for (Tile& tile : tiles) meet(tile, span);
    }

    for (const Tile& tile : tiles) {
      const Matrix<float> y = query_rows(kernel_.y, tile);
      const Matrix<float> log_sums = query_rows(kernel_.log_sums, tile);
      for (int64_t i = 0; i < y.rows; ++i) {
        in_.simd->scale(tile.mixed.row(i), 1 / tile.sum[i], y.row(i), y.columns);
        log_sums(i, 0) = tile.largest[i] + std::log(tile.sum[i]);
      }
    }
  }

 private:
  struct Tile {
    Packed queries;
    Matrix<float> mixed;  // A row for each query.
    Range tokens;
    int64_t head;
    std::optional<TileMask> mask;
    bool started;  // Whether `mixed` holds anything.
    PerQuery<float> largest;
    PerQuery<float> sum;
  };

  Packed room(Side side, bool lines_are_rows, int64_t lines, int64_t depth, Scratch& scratch) const {
    const Packed form = kernel_.products.form(side, lines_are_rows, lines, depth);
    return form.at(scratch.take<std::byte>(form.bytes()));
  }

  Matrix<float> widen(Ref<float> all, const Sequence& sequence, Range span, int64_t kv_head, int64_t width) {
    const Matrix<float> wide{widened_, span.count, width};
    for_each_page(span, [&](Range page) {
      kernel_.stored->widen(kernel_.head(kernel_.rows(all, sequence, page), kv_head, width),
                            wide.row_block(page.first - span.first, page.count));
    });
    return wide;
  }

  void meet(Tile& tile, Range span) {
    const KeyRange seen = tile.mask->seen();
    if (seen.end <= span.first || seen.begin >= span.end()) return;
    const Range keys{span.first, std::min(span.end(), seen.end) - span.first};
    const Matrix<float> scores{scores_, keys.count, round_up(tile.tokens.count, in_.simd->lanes)};
    kernel_.products.multiply(keys_, {0, scores.rows}, {.packed = tile.queries}, {0, scores.columns}, {}, scores,
                              nullptr);
    PerQuery<float> rescale;
    in_.simd->softmax_tile(tile.mask->over(scores, keys), tile.largest.data(), tile.sum.data(), rescale.data());
    for (int64_t i = 0; tile.started && i < tile.tokens.count; ++i) {
      if (rescale[i] != 1) in_.simd->scale(tile.mixed.row(i), rescale[i], tile.mixed.row(i), tile.mixed.columns);
    }
    mix(scores, tile.mixed.row_block(0, tile.tokens.count), std::exchange(tile.started, true));
  }

  // Packing columns is cheapest for a right operand, and each panel of one can be read as a left operand.
  void mix(Matrix<const float> weights, Matrix<float> mixed, bool onto) {
    kernel_.routines->pack_right_columns(weights, weights_.view(0, 0));
    for (int64_t first = 0; first < mixed.rows; first += weights_.group_lines) {
      Lines left = weights_.view(0, first);
      left.group_stride = kTileRows;
      const Matrix<float> result = mixed.row_block(first, std::min(weights_.group_lines, mixed.rows - first));
      kernel_.routines->multiply(left, values_.view(0, 0), ceil_div(weights.rows, kernel_.routines->step_depth),
                                 {.addend = onto ? result.data : nullptr, .addend_stride = result.stride}, result);
    }
  }

  const TiledAttention& kernel_;
  const AttentionInputs& in_;
  float* widened_;
  float* scores_;
  Packed keys_;
  Packed values_;
  Packed weights_;
  std::array<Tile, kMostTiles> tiles_;
};

void attend_tokens(const TiledAttention& kernel, int64_t first_head, Range tokens, Scratch scratch) {
  const std::span sequences = sequences_in(kernel.in.sequences);
  for (int64_t head = first_head; head < first_head + kernel.task_heads; ++head) {
    clear_padding(sequences, tokens, kernel.in.query_head(kernel.y, head));
    clear_padding(sequences, tokens, kernel.in.query_head(kernel.log_sums, head));
  }
  std::optional<TileTask> task;  // Decoding needs none.
  for_each_tile(sequences, tokens, kernel.task_tokens, [&](const Sequence& sequence, Range queries) {
    if (kernel.is_decoded(sequence)) return;
    if (!task) task.emplace(kernel, scratch);
    task->attend(sequence, queries, first_head);
  });
}

}  // namespace

ForwardAttention::ForwardAttention(Plan& plan, const Node& node, const Attention& op)
    : in(plan, node, op),
      pages(node.inputs.size() > 4 ? plan.value<const int32_t>(node.inputs[4]) : Ref<const int32_t>{}),
      stored(&plan.simd().cache(paged() ? plan.graph()[node.inputs[1]].type.dtype : DType::kF32)),
      y(plan.value(node.outputs[0])),
      log_sums(plan.value(node.outputs[1])) {}

void add_steps(Plan& plan, const Node& node, const Attention& op) {
  const TiledAttention kernel(plan, ForwardAttention(plan, node, op));
  const int64_t head_tasks = op.heads / kernel.task_heads;
  Scratch sizing;
  const TileTask sized(kernel, sizing);
  plan.add({.kernel = kernel_name(Attention::kName, kernel.in.q.rows, kernel.in.q.columns),
            .reads = kernel.reads(),
            .writes = {kernel.y.region, kernel.log_sums.region},
            .tasks = ceil_div(kernel.y.rows, kernel.task_tokens) * head_tasks,
            .scratch_bytes = sizing.used(),
            .operations = [kernel] { return kernel.in.operations(kernel.paged()); },
            .run =
                [=](int64_t task, std::byte* memory) {
                  attend_tokens(kernel, task % head_tasks * kernel.task_heads,
                                piece(kernel.y.rows, kernel.task_tokens, task / head_tasks), Scratch(memory));
                }});
  if (kernel.paged()) add_decoding_steps(plan, kernel);
}

}  // namespace treadle::cpu
