// What the products with few rows share: y = scale * x weight + addend_scale * addend.
#ifndef FEW_ROWS_ARGUMENTS_INC
#define FEW_ROWS_ARGUMENTS_INC

INPUT(Words, weight)
INPUT(Floats, addend)
OUTPUT(Floats, y)
PARAMETER(int, rows)
PARAMETER(int, y_columns)
PARAMETER(int, matrices)       // In the weight. With more than one, a thread has only one row of x.
PARAMETER(int, matrix_stride)  // In rows of the weight.
PARAMETER(int, addend_rows)    // 0, 1 or `rows`.
PARAMETER(float, scale)
PARAMETER(float, addend_scale)

// Does nothing outside y.
FN void set_result(int row, int column, float sum) {
  if (row >= rows || column >= y_columns) return;
  float result = scale * sum;
  if (addend_rows > 0) result += addend_scale * ROW(Floats, addend, min(row, addend_rows - 1), y_columns).at[column];
  ROW(Floats, y, row, y_columns).at[column] = result;
}

#endif
