// The result of a product with few rows: y = scale * sum + addend_scale * addend.
#ifndef FEW_ROWS_RESULT_INC
#define FEW_ROWS_RESULT_INC

INPUT(Floats, addend)
OUTPUT(Floats, y)
PARAMETER(int, rows)
PARAMETER(int, y_columns)
PARAMETER(int, addend_rows)  // 0, 1 or `rows`.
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
