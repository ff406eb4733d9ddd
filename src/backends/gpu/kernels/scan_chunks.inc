// Shares the chunks among groups. A group has one head of a window of kChunk tokens, and takes the chunks that start
// there: one, and another for each sequence that starts. The kernel first defines visit_chunk() and clear_padding().
FN void visit_window(int window, int head) {
  const int start = window * kChunk;
  const int end = min(start + kChunk, tokens);
  int covered = start;
  for (int row = sequence_row_of(start); row < sequence_capacity && covered < end; ++row) {
    const Sequence sequence = sequence_at(row);
    if (sequence.count == 0) break;
    covered = sequence.start + sequence.count;
    const int first = start + sequence.start % kChunk;
    if (first < covered) visit_chunk(sequence, head, first, min(kChunk, covered - first));
  }
  for (int token = covered; token < end; ++token) clear_padding(token, head);
}
