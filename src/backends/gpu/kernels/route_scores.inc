// The scores of a token's experts, as ops/routing.h defines them. A subgroup takes a token.
#ifndef ROUTE_SCORES_INC
#define ROUTE_SCORES_INC

INPUT(Floats, logits)
INPUT(Floats, steering)
PARAMETER(int, tokens)
PARAMETER(int, experts)
PARAMETER(int, chosen)
PARAMETER(bool, softmax)
PARAMETER(bool, renormalise)
PARAMETER(float, scale)
PARAMETER(float, epsilon)

CONSTANT int kGroupTokens = kThreads / kLanes;

float largest_logit;
float exponentials;  // Their sum.

FN float logit_of(int token, int expert) { return ROW(Floats, logits, token, experts).at[expert]; }

// Every lane calls it before it asks for the token's scores.
FN void prepare_scores(int token) {
  if (!softmax) return;
  float largest = logit_of(token, 0);
  for (int i = lane_index(); i < experts; i += kLanes) largest = max(largest, logit_of(token, i));
  largest_logit = subgroup_max(largest);
  float sum = 0.0F;
  for (int i = lane_index(); i < experts; i += kLanes) sum += exp(logit_of(token, i) - largest_logit);
  exponentials = subgroup_sum(sum);
}

FN float score_of(int token, int expert) {
  const float logit = logit_of(token, expert);
  return softmax ? exp(logit - largest_logit) / exponentials : 1.0F / (1.0F + exp(-logit));
}

#endif
