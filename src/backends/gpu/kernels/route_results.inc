// Route's outputs. The kernel declares `experts` and `chosen`.
#ifndef ROUTE_RESULTS_INC
#define ROUTE_RESULTS_INC

OUTPUT(Floats, weights)
OUTPUT(Ints, starts)
OUTPUT(Ints, row_tokens)
OUTPUT(Ints, token_rows)
OUTPUT(Floats, loads)

// `choice` is token * chosen + rank.
FN void set_row(int row, int choice, int expert, float weight) {
  weights.at[row] = weight;
  row_tokens.at[row] = expert < experts ? choice / chosen : -1;
  token_rows.at[choice] = expert < experts ? row : -1;
}

FN void set_rows_of(int expert, int start, int end) {
  if (expert == 0) starts.at[0] = 0;
  starts.at[expert + 1] = end;
  loads.at[expert] = float(end - start);
}

#endif
