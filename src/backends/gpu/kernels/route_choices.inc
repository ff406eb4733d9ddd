// Chooses a token's experts, in one round for each: the best of those that come after the last round's.
#ifndef ROUTE_CHOICES_INC
#define ROUTE_CHOICES_INC

#include "route_scores.inc"
#include "sequences.inc"

OUTPUT(CoherentInts, choices)           // [tokens, chosen]. Padding chooses `experts`.
OUTPUT(CoherentFloats, choice_weights)  // Likewise.

CONSTANT int kKeptMerits = 8;  // By each lane. Those of any more experts are worked out again in every round.
CONSTANT int kWorstMerit = -0x7FFFFFFF - 1;

struct Candidate {
  int merit;
  int expert;
};

FN Candidate candidate(int merit, int expert) {
  Candidate made;
  made.merit = merit;
  made.expert = expert;
  return made;
}

// A whole number in the order of the floats that experts are ranked by, so that even NaNs choose distinct experts.
FN int merit_of(int token, int expert) {
  if (expert >= experts) return kWorstMerit;
  const int bits = floatBitsToInt(softmax ? logit_of(token, expert) : score_of(token, expert) + steering.at[expert]);
  return bits < 0 ? -(bits & 0x7FFFFFFF) : bits;
}

FN bool precedes(Candidate a, Candidate b) { return a.merit > b.merit || (a.merit == b.merit && a.expert < b.expert); }

FN void consider(Candidate next, Candidate last, INOUT(Candidate, best)) {
  if (precedes(last, next) && precedes(next, best)) best = next;
}

// A lane keeps the choices whose ranks it would also take in a loop over them.
FN void rank_experts(int token) {
  int merits[kKeptMerits];
  UNROLL for (int i = 0; i < kKeptMerits; ++i) merits[i] = merit_of(token, i * kLanes + lane_index());
  Candidate last = candidate(0x7FFFFFFF, -1);
  for (int rank = 0; rank < chosen; ++rank) {
    Candidate best = candidate(kWorstMerit, 0);
    UNROLL for (int i = 0; i < kKeptMerits; ++i) consider(candidate(merits[i], i * kLanes + lane_index()), last, best);
    for (int expert = kKeptMerits * kLanes + lane_index(); expert < experts; expert += kLanes) {
      consider(candidate(merit_of(token, expert), expert), last, best);
    }
    UNROLL for (int mask = kLanes / 2; mask > 0; mask /= 2) {
      const Candidate other = candidate(shuffle_xor(best.merit, mask), shuffle_xor(best.expert, mask));
      if (precedes(other, best)) best = other;
    }
    if (rank % kLanes == lane_index()) choices.at[token * chosen + rank] = best.expert;
    last = best;
  }
}

// Every lane calls it.
FN void choose_experts(int token) {
  const int first = token * chosen + lane_index();
  const int end = (token + 1) * chosen;
  const Sequence last = sequence_at(sequence_capacity - 1);
  if (token >= last.start + last.count) {
    for (int i = first; i < end; i += kLanes) {
      choices.at[i] = experts;
      choice_weights.at[i] = 0.0F;
    }
    return;
  }
  prepare_scores(token);
  rank_experts(token);
  float sum = 0.0F;
  for (int i = first; i < end; i += kLanes) sum += score_of(token, choices.at[i]);
  sum = subgroup_sum(sum) + epsilon;
  const float factor = renormalise ? scale / sum : scale;
  for (int i = first; i < end; i += kLanes) choice_weights.at[i] = factor * score_of(token, choices.at[i]);
}

#endif
