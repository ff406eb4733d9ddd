// What ops/attention.h defines: the heads, which keys a query sees, and its scores. Scores and their maxima are in bits
// (times log2 e), so that a weight is one exp2.
#ifndef ATTENTION_FORM_INC
#define ATTENTION_FORM_INC

#include "attention_order.inc"
#include "paging.inc"
#include "sequences.inc"

PARAMETER(int, key_dim)
PARAMETER(int, value_dim)
PARAMETER(int, value_stride)  // From one head of v to the next.
PARAMETER(bool, causal)
PARAMETER(int, window)
PARAMETER(float, score_scale)
PARAMETER(float, soft_cap)
PARAMETER(float, inverse_cap)  // Zero without a cap.

// A hidden key's weight is zero even while a query has seen no other, and no infinity arises.
CONSTANT float kHiddenScore = -2e38F;
CONSTANT float kNoScoreYet = -1e38F;

struct Span {
  int begin;
  int end;
};

FN Span span_of(int begin, int end) {
  Span span;
  span.begin = begin;
  span.end = end;
  return span;
}

FN bool holds(Span span, int index) { return index >= span.begin && index < span.end; }

// The positions of a sequence of `count` that are within the window, on the given sides of `position`.
FN Span within_reach(int position, int count, bool earlier, bool later) {
  const int reach = window > 0 ? min(window, count) : count;
  return span_of(earlier ? max(0, position + 1 - reach) : position, min(count, position + (later ? reach : 1)));
}

FN Span visible_keys(int position, int count) { return within_reach(position, count, true, !causal); }
FN Span seeing_queries(int position, int count) { return within_reach(position, count, !causal, true); }

FN int first_padding_token() {
  const Sequence last = sequence_at(sequence_capacity - 1);
  return last.start + last.count;
}

// Vulkan's tanh may overflow, and near zero it cancels, which the cap would magnify.
FN float capped(float score) {
  const float x = score * inverse_cap;
  const float s = x * x;
  const float series = 1.0F + s * (-1.0F / 3.0F + s * (2.0F / 15.0F + s * (-17.0F / 315.0F + s * (62.0F / 2835.0F))));
  const float growth = exp2(clamp(x, -20.0F, 20.0F) * 2.88539008F);
  return s >= 0.0625F ? soft_cap - 2.0F * soft_cap / (growth + 1.0F) : score * series;
}

FN float score_of(float product) { return soft_cap > 0.0F ? capped(product * score_scale) : product * score_scale; }

// The gradient of a product of a query and a key. `excess` is dy·v - dy·y.
FN float product_gradient(float score, float weight, float excess) {
  const float saturation = score * inverse_cap;
  return weight * excess * (1.0F - saturation * saturation) * (score_scale * 0.69314718F);
}

// `total` is the sum of exp2(score - largest). Padding has none, and gets zeros.
FN float normalizer(float total) { return total == 0.0F ? 0.0F : 1.0F / total; }
FN float log_sum_of(float largest, float total) { return total == 0.0F ? 0.0F : (largest + log2(total)) * 0.69314718F; }

#endif
