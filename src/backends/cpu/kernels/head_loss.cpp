// The head and its loss, a chunk of tokens at a time, over only the tokens that have a target.
//
// Logits exist one block of the vocabulary at a time, in a task's scratch, where they become exponentials relative to
// the block's own largest. Those are all that is kept for the gradient, as bf16 unless the precision is f32. Once every
// block's sum is known, one factor a block turns them into the logits' gradient as the backward products pack it.
// Under a soft cap they are kept times the cap's slope, so the same factor serves.
#include <cmath>
#include <limits>

#include "backends/cpu/kernels/kernels.h"
#include "backends/cpu/kernels/sequences.h"

namespace treadle::cpu {
namespace {

constexpr int64_t kMostBlockWords = 256;
// dx is summed over spans of blocks that are about a slab deep, into a few partial results.
constexpr int64_t kSpanBlocks = 4;
constexpr int64_t kMaxPartials = 8;

// The head and its gradient are passed over once a chunk, so a chunk is as large as 128 MiB of exponentials allow.
int64_t chunk_capacity(int64_t tokens, int64_t vocabulary) {
  const int64_t most = std::clamp<int64_t>((int64_t{64} << 20) / vocabulary, 256, 1024);
  return ceil_div(tokens, ceil_div(tokens, most));
}

// Memory that all chunks share.
struct Workspace {
  Workspace(Plan& plan, const Node& node, const HeadLoss& op, bool with_gradients)
      : squared(op.loss == Loss::kSquaredError),
        soft_cap(op.soft_cap),
        simd(&plan.simd()),
        products(&plan.products()),
        x(plan.value(node.inputs[0])),
        head(plan, node.inputs[1], true, chunk_capacity(x.rows, plan.graph()[node.inputs[1]].type.rows())),
        targets(plan.value<int32_t>(node.inputs[2])),
        losses(plan.value(node.outputs.back())),
        vocabulary(plan.graph()[node.inputs[1]].type.rows()),
        block_words(round_up(ceil_div(vocabulary, ceil_div(vocabulary, kMostBlockWords)),
                             std::max(products->panel_columns(), kBlockDepth))),
        blocks(ceil_div(vocabulary, block_words)),
        capacity(chunk_capacity(x.rows, vocabulary)),
        narrow(plan.precision() != Precision::kF32),
        chosen(plan.temporary<int32_t>(1, x.rows + 1)),
        gathered(plan.temporary(capacity, x.columns)),
        left(plan.temporary<std::byte>(1, left_form().bytes())),
        largest(plan.temporary(blocks, capacity)),
        sums(plan.temporary(blocks, capacity)),
        target_logits(plan.temporary(1, capacity)) {
    if (node.inputs.size() > (with_gradients ? 4 : 3)) bias = plan.value(node.inputs[3]);
    if (squared) {
      squares = plan.temporary(blocks, capacity);
      mean_errors = plan.temporary(1, capacity);
    }
    if (!with_gradients) return;
    seeds = plan.value(node.inputs.back());
    exponentials = plan.temporary<std::byte>(blocks * capacity, block_words * (narrow ? 2 : 4));
  }

  Packed left_form() const { return head.left_form(capacity, x.columns); }
  // The tokens of a chunk, among those that have a target.
  std::span<const int32_t> tokens(int64_t chunk) const {
    const Range part = piece(chosen.data()[x.rows], capacity, chunk);
    return {chosen.data() + part.first, static_cast<size_t>(part.count)};
  }
  int64_t span_words() const { return kSpanBlocks * block_words; }
  Range words(int64_t block) const { return piece(vocabulary, block_words, block); }
  std::byte* kept(int64_t block, int64_t row) const { return (*exponentials).row(block * capacity + row); }

  // Of one product, in the last run.
  double operations(int64_t chunk) const {
    const int64_t count =
        std::count_if(targets.data(), targets.data() + x.rows, [&](int32_t id) { return has_word(id); });
    return 2 * static_cast<double>(piece(count, capacity, chunk).count * vocabulary) * static_cast<double>(x.columns);
  }
  bool has_word(int32_t id) const { return id >= 0 && id < vocabulary; }

  // The gradient of one token's logits in one block.
  void expand(std::span<const int32_t> chunk_tokens, int64_t block, int64_t row, float* out) const {
    const Range range = words(block);
    const float factor = (*sums)(block, row);
    if (narrow) {
      simd->scale_bf16(reinterpret_cast<const uint16_t*>(kept(block, row)), factor, out, range.count);
    } else {
      simd->scale(reinterpret_cast<const float*>(kept(block, row)), factor, out, range.count);
    }
    if (squared) {  // So far these are probabilities.
      const float twice_seed = 2 * seeds.data()[chunk_tokens[row]];
      const float mean_error = mean_errors.data()[row];
      for (float& p : std::span(out, range.count)) p *= twice_seed * (p - mean_error);
    }
    const int64_t target = targets.data()[chunk_tokens[row]] - range.first;
    if (target >= 0 && target < range.count) out[target] = target_logits.data()[row];
  }

  bool squared;
  float soft_cap;
  const Simd* simd;
  const Products* products;
  Ref<float> x;
  RightRef head;
  Ref<int32_t> targets;
  Ref<float> losses;
  int64_t vocabulary;
  int64_t block_words;
  int64_t blocks;
  int64_t capacity;
  bool narrow;
  Ref<int32_t> chosen;  // The tokens that have a target; the last element is their count.
  Ref<float> gathered;
  Ref<std::byte> left;
  Ref<float> largest;        // [block, row]
  Ref<float> sums;           // [block, row]: of exponentials, and then the factor that makes gradients of them.
  Ref<float> target_logits;  // And then their gradients, which p - 1 in bf16 would lose.
  Ref<float> bias;           // Has no region if there is none.
  Ref<float> squares;        // [block, row]: sums of squared exponentials. These two are for the squared error.
  Ref<float> mean_errors;    // Σ p (p - one-hot).
  Ref<float> seeds;          // These two have no region without gradients.
  Ref<std::byte> exponentials;
};

// Into how many parts each of `tasks` tasks is cut, so that all threads have several.
int64_t parts_for_threads(const Plan& plan, int64_t tasks, int64_t most) {
  return std::min(ceil_div(plan.threads() == 1 ? 1 : 2 * plan.threads(), tasks), most);
}

void choose_tokens(Plan& plan, const Workspace& w) {
  plan.add({.kernel = "head: choose tokens",
            .reads = {w.targets.region},
            .writes = {w.chosen.region, w.losses.region},
            .run = [w](int64_t /*task*/, std::byte* /*scratch*/) {
              int32_t count = 0;
              for (int32_t token = 0; token < w.x.rows; ++token) {
                if (w.has_word(w.targets.data()[token])) w.chosen.data()[count++] = token;
              }
              w.chosen.data()[w.x.rows] = count;
              clear(*w.losses);
            }});
}

void gather(Plan& plan, const Workspace& w, int64_t chunk) {
  plan.add({.kernel = "head: gather and pack",
            .reads = {w.x.region, w.chosen.region},
            .writes = {w.gathered.region, w.left.region},
            .tasks = ceil_div(w.capacity, kLeftUnit),
            .run = [=](int64_t task, std::byte* /*scratch*/) {
              const std::span tokens = w.tokens(chunk);
              const Range rows = piece(std::ssize(tokens), kLeftUnit, task);
              for (int64_t row = rows.first; row < rows.end(); ++row) {
                std::copy_n((*w.x).row(tokens[row]), w.x.columns, (*w.gathered).row(row));
              }
              w.products->pack({(*w.gathered).row_block(rows.first, rows.count), true}, w.left_form().at(w.left.data()),
                               rows.first);
            }});
}

// `values` are one token's logits in one block, over the soft cap if there is one. `tanhs` has room for as many.
void exponentiate_row(const Workspace& w, int32_t token, int64_t block, int64_t row, float* values, float* tanhs) {
  const Simd& simd = *w.simd;
  const auto [first, count] = w.words(block);
  if (w.soft_cap > 0) {
    simd.apply(Opcode::kTanh, values, nullptr, tanhs, count);
    simd.scale(tanhs, w.soft_cap, values, count);
  }
  const int64_t target = w.targets.data()[token] - first;
  if (target >= 0 && target < count) w.target_logits.data()[row] = values[target];
  const Exponentials found = simd.exponentiate(values, count, std::numeric_limits<float>::lowest());
  (*w.largest)(block, row) = found.largest;
  (*w.sums)(block, row) = found.sum;
  if (w.squared) (*w.squares)(block, row) = simd.dot(values, values, count);
  if (w.exponentials.region == nullptr) return;
  if (w.soft_cap > 0) {  // Times 1 - tanh².
    simd.apply(Opcode::kMultiply, tanhs, tanhs, tanhs, count);
    simd.apply(Opcode::kMultiply, tanhs, values, tanhs, count);
    simd.apply(Opcode::kSubtract, values, tanhs, values, count);
  }
  if (w.narrow) {
    simd.narrow_to_bf16(values, reinterpret_cast<uint16_t*>(w.kept(block, row)), count);
  } else {
    std::copy_n(values, count, reinterpret_cast<float*>(w.kept(block, row)));
  }
}

void exponentiate_logits(Plan& plan, const Workspace& w, int64_t chunk) {
  const int64_t parts = parts_for_threads(plan, w.blocks, ceil_div(w.capacity, kLeftUnit));
  plan.add(
      {.kernel = kernel_name("head: logits", w.capacity, w.vocabulary),
       .reads = {w.left.region, w.head.region(), w.bias.region, w.chosen.region, w.targets.region},
       .writes = {w.largest.region, w.sums.region, w.squares.region, w.target_logits.region, w.exponentials.region},
       .tasks = w.blocks * parts,
       .scratch_bytes = w.products->scratch_bytes() + (w.capacity + 1) * w.block_words * int64_t{sizeof(float)},
       .operations = [=] { return w.operations(chunk); },
       .run =
           [=](int64_t task, std::byte* memory) {
             const std::span tokens = w.tokens(chunk);
             const int64_t block = task / parts;
             const Range words = w.words(block);
             const Range rows = share(std::ssize(tokens), kTileRows, parts, task % parts);
             Scratch scratch(memory);
             std::byte* for_products = scratch.take<std::byte>(w.products->scratch_bytes());
             float* tanhs = scratch.take<float>(w.block_words);
             const Matrix<float> logits = scratch.matrix(rows.count, w.block_words).column_block(0, words.count);
             const float scale = w.soft_cap > 0 ? 1 / w.soft_cap : 1;
             const float* bias = w.bias.region != nullptr ? w.bias.data() + words.first : nullptr;
             w.products->multiply(w.left_form().at(w.left.data()), rows, *w.head, words,
                                  {.scale = scale, .addend = bias, .addend_scale = scale}, logits, for_products);
             for (int64_t row = rows.first; row < rows.end(); ++row) {
               exponentiate_row(w, tokens[row], block, row, logits.row(row - rows.first), tanhs);
             }
           }});
}

// Joins one token's blocks into its loss, and leaves what expand() needs.
void normalise_row(const Workspace& w, int32_t token, int64_t row) {
  const Matrix<float> largest = *w.largest;
  const Matrix<float> sums = *w.sums;
  float overall = largest(0, row);
  for (int64_t block = 1; block < w.blocks; ++block) overall = std::max(overall, largest(block, row));
  double total = 0;
  double squares = 0;
  for (int64_t block = 0; block < w.blocks; ++block) {
    const float weight = std::exp(largest(block, row) - overall);
    total += weight * std::exchange(sums(block, row), weight);
    if (w.squared) squares += weight * weight * (*w.squares)(block, row);
  }
  float& target = w.target_logits.data()[row];
  double loss = std::log(total) + (overall - target);
  double gradient = std::expm1(-loss);
  if (w.soft_cap > 0) gradient *= 1 - std::pow(target / w.soft_cap, 2);
  if (w.squared) {
    const double probability = std::exp(-loss);
    const double mean_error = squares / (total * total) - probability;
    w.mean_errors.data()[row] = static_cast<float>(mean_error);
    loss = std::max(mean_error - gradient, 0.0);
    gradient = 2 * probability * (gradient - mean_error);
  }
  w.losses.data()[token] = static_cast<float>(loss);
  if (w.seeds.region == nullptr) return;
  const double seed = w.seeds.data()[token];
  target = static_cast<float>(seed * gradient);
  const auto factor = static_cast<float>((w.squared ? 1 : seed) / total);
  for (int64_t block = 0; block < w.blocks; ++block) sums(block, row) *= factor;
}

void normalise(Plan& plan, const Workspace& w, int64_t chunk) {
  constexpr int64_t kScalarCost = 16;  // Of an exponential, in floats of a memory-bound step.
  plan.add_by_rows({"head: normalise",
                    {w.chosen.region, w.seeds.region, w.squares.region},
                    {w.largest.region, w.sums.region, w.target_logits.region, w.mean_errors.region, w.losses.region}},
                   w.capacity, (w.blocks + 4) * kScalarCost, [=](Range rows) {
                     const std::span tokens = w.tokens(chunk);
                     for (int64_t row = rows.first; row < std::min(rows.end(), std::ssize(tokens)); ++row) {
                       normalise_row(w, tokens[row], row);
                     }
                   });
}

std::vector<const Region*> read_by_expand(const Workspace& w, const Region* also) {
  return {w.exponentials.region, w.sums.region,   w.target_logits.region, w.mean_errors.region,
          w.seeds.region,        w.chosen.region, w.targets.region,       also};
}

// dx = dlogits head. Each part of the vocabulary has its own partial result.
void multiply_for_dx(Plan& plan, const Workspace& w, int64_t chunk, const RightRef& head, Ref<float> partials) {
  const int64_t slices = partials.rows / w.capacity;
  const int64_t parts = parts_for_threads(plan, slices, ceil_div(w.capacity, kLeftUnit));
  const int64_t left_bytes = head.left_form(w.capacity, w.span_words()).bytes();
  plan.add(
      {.kernel = kernel_name("head: dx", w.capacity, w.vocabulary),
       .reads = read_by_expand(w, head.region()),
       .writes = {partials.region},
       .tasks = slices * parts,
       .scratch_bytes = w.products->scratch_bytes() + left_bytes + kTileRows * w.span_words() * int64_t{sizeof(float)},
       .operations = [=] { return w.operations(chunk); },
       .run =
           [=](int64_t task, std::byte* memory) {
             const std::span tokens = w.tokens(chunk);
             const Range slice = share(w.vocabulary, w.block_words, slices, task / parts);
             const Range rows = share(std::ssize(tokens), kTileRows, parts, task % parts);
             const Matrix<float> dx = (*partials).row_block(task / parts * w.capacity + rows.first, rows.count);
             Scratch scratch(memory);
             std::byte* for_products = scratch.take<std::byte>(w.products->scratch_bytes());
             std::byte* for_left = scratch.take<std::byte>(left_bytes);
             const Matrix<float> group = scratch.matrix(kTileRows, w.span_words());
             for (int64_t first = slice.first; first < slice.end(); first += w.span_words()) {
               const int64_t depth = std::min(w.span_words(), slice.end() - first);
               const Packed left = head.left_form(rows.count, depth).at(for_left);
               for (int64_t line = 0; line < rows.count; line += kTileRows) {
                 const int64_t count = std::min(kTileRows, rows.count - line);
                 for (int64_t i = 0; i < count; ++i) {
                   for (int64_t word = 0; word < depth; word += w.block_words) {
                     w.expand(tokens, (first + word) / w.block_words, rows.first + line + i, &group(i, word));
                   }
                 }
                 w.products->pack({group.block(0, count, 0, depth), true}, left, line);
               }
               const Epilogue onto{.addend = first > slice.first ? dx.data : nullptr, .addend_stride = dx.stride};
               w.products->multiply(left, {0, rows.count}, head.from_depth(first), {0, dx.columns}, onto, dx,
                                    for_products);
             }
           }});
}

void scatter_dx(Plan& plan, const Workspace& w, int64_t chunk, Ref<float> partials, Ref<float> dx) {
  plan.add_by_rows({"head: sum dx", {partials.region, w.chosen.region}, {dx.region}}, w.capacity,
                   partials.size() / w.capacity, [=](Range rows) {
                     const std::span tokens = w.tokens(chunk);
                     for (int64_t row = rows.first; row < std::min(rows.end(), std::ssize(tokens)); ++row) {
                       float* out = (*dx).row(tokens[row]);
                       for (int64_t partial = row; partial < partials.rows; partial += w.capacity) {
                         w.simd->apply(Opcode::kAdd, out, (*partials).row(partial), out, dx.columns);
                       }
                     }
                   });
}

// The tokens are the depth of dhead's product, so its forms are known only when it runs.
Packed tokens_as_depth(const Workspace& w, Side side, int64_t lines, int64_t tokens) {
  return w.products->form(side, false, lines, tokens);
}

void pack_x_for_dhead(Plan& plan, const Workspace& w, int64_t chunk, Ref<std::byte> right) {
  constexpr int64_t kTaskColumns = 64;
  plan.add({.kernel = "head: pack x",
            .reads = {w.gathered.region, w.chosen.region},
            .writes = {right.region},
            .tasks = ceil_div(w.x.columns, kTaskColumns),
            .run = [=](int64_t task, std::byte* /*scratch*/) {
              const int64_t count = std::ssize(w.tokens(chunk));
              if (count == 0) return;
              const Range columns = piece(w.x.columns, kTaskColumns, task);
              w.products->pack({(*w.gathered).block(0, count, columns.first, columns.count), false},
                               tokens_as_depth(w, Side::kRight, w.x.columns, count).at(right.data()), columns.first);
            }});
}

// dhead += dlogits' x, and dbias += the sum of dlogits' rows.
void multiply_for_dhead(Plan& plan, const Workspace& w, int64_t chunk, Ref<std::byte> right, Ref<float> dhead,
                        Ref<float> dbias) {
  const int64_t panel = w.products->panel_columns();
  const int64_t parts = std::min(ceil_div(plan.threads(), w.blocks), ceil_div(w.x.columns, panel));
  const int64_t left_bytes = tokens_as_depth(w, Side::kLeft, w.block_words, w.capacity).bytes();
  plan.add({.kernel = kernel_name("head: dhead", w.capacity, w.vocabulary),
            .reads = read_by_expand(w, right.region),
            .writes = {dhead.region, dbias.region},
            .tasks = w.blocks * parts,
            .scratch_bytes = left_bytes + w.capacity * w.block_words * int64_t{sizeof(float)},
            .operations = [=] { return w.operations(chunk); },
            .run =
                [=](int64_t task, std::byte* memory) {
                  const std::span tokens = w.tokens(chunk);
                  const int64_t count = std::ssize(tokens);
                  if (count == 0) return;
                  const int64_t block = task / parts;
                  const Range words = w.words(block);
                  const Range columns = share(w.x.columns, panel, parts, task % parts);
                  Scratch scratch(memory);
                  const Packed left =
                      tokens_as_depth(w, Side::kLeft, words.count, count).at(scratch.take<std::byte>(left_bytes));
                  const Matrix<float> dlogits = scratch.matrix(count, words.count);
                  for (int64_t row = 0; row < count; ++row) w.expand(tokens, block, row, dlogits.row(row));
                  if (dbias.region != nullptr && task % parts == 0) {
                    float* sum = dbias.data() + words.first;
                    for (int64_t row = 0; row < count; ++row) {
                      w.simd->apply(Opcode::kAdd, sum, dlogits.row(row), sum, words.count);
                    }
                  }
                  w.products->pack({dlogits, false}, left, 0);
                  const Matrix<float> out = (*dhead).block(words.first, words.count, columns.first, columns.count);
                  w.products->multiply(
                      left, {0, words.count},
                      {.packed = tokens_as_depth(w, Side::kRight, w.x.columns, count).at(right.data())}, columns,
                      {.addend = out.data, .addend_stride = out.stride}, out, nullptr);
                }});
}

void add_losses(Plan& plan, const Workspace& w, int64_t chunk) {
  gather(plan, w, chunk);
  exponentiate_logits(plan, w, chunk);
  normalise(plan, w, chunk);
}

}  // namespace

void add_steps(Plan& plan, const Node& node, const HeadLoss& op) {
  const Workspace w(plan, node, op, false);
  choose_tokens(plan, w);
  for (int64_t chunk = 0; chunk * w.capacity < w.x.rows; ++chunk) add_losses(plan, w, chunk);
}

void add_steps(Plan& plan, const Node& node, const HeadLossGradient& op) {
  const Workspace w(plan, node, op.forward, true);
  const Ref<float> dx = plan.value(node.outputs[0]);
  const bool trains_head =
      plan.is_needed(node.outputs[1]) || (w.bias.region != nullptr && plan.is_needed(node.outputs[2]));
  const Ref<float> dhead = trains_head ? plan.value(node.outputs[1]) : Ref<float>{};
  const Ref<float> dbias = trains_head && w.bias.region != nullptr ? plan.value(node.outputs[2]) : Ref<float>{};
  const Ref<float> partials =
      plan.temporary(std::min(kMaxPartials, ceil_div(w.vocabulary, w.span_words())) * w.capacity, dx.columns);
  const Ref<std::byte> right =
      plan.temporary<std::byte>(1, tokens_as_depth(w, Side::kRight, dx.columns, w.capacity).bytes());
  const RightRef by_columns(plan, node.inputs[1], false, w.capacity);
  choose_tokens(plan, w);
  plan.clear(dx);
  if (trains_head && !node.accumulates) plan.clear(dhead);
  if (dbias.region != nullptr) plan.clear(dbias);
  for (int64_t chunk = 0; chunk * w.capacity < w.x.rows; ++chunk) {
    add_losses(plan, w, chunk);
    if (trains_head) pack_x_for_dhead(plan, w, chunk, right);
    multiply_for_dx(plan, w, chunk, by_columns, partials);
    if (trains_head) multiply_for_dhead(plan, w, chunk, right, dhead, dbias);
    scatter_dx(plan, w, chunk, partials, dx);
  }
}

}  // namespace treadle::cpu
