// The table of sequences, as ops/sequence.h describes it.
#ifndef SEQUENCES_INC
#define SEQUENCES_INC

INPUT(Ints, sequences)
PARAMETER(int, sequence_capacity)

struct Sequence {
  int start;
  int count;  // Of its tokens in this batch.
  int position;
  int slot;
};

FN Sequence sequence_at(int row) {
  Sequence found;
  found.start = sequences.at[4 * row];
  found.count = sequences.at[4 * row + 1];
  found.position = sequences.at[4 * row + 2];
  found.slot = sequences.at[4 * row + 3];
  return found;
}

// The row of the sequence that holds `token`, or sequence_capacity for padding.
FN int sequence_row_of(int token) {
  int low = 0;
  int high = sequence_capacity;
  while (low < high) {
    const int middle = (low + high) / 2;
    if (sequences.at[4 * middle] + sequences.at[4 * middle + 1] > token) {
      high = middle;
    } else {
      low = middle + 1;
    }
  }
  return low;
}

#endif
