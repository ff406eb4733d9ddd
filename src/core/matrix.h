#pragma once

#include <cstdint>
#include <type_traits>

namespace treadle {

// A view of a row-major matrix that someone else owns.
template <class T>
struct Matrix {
  T* data = nullptr;
  int64_t rows = 0;
  int64_t columns = 0;
  int64_t stride = columns;  // Elements from one row to the next.

  int64_t size() const { return rows * columns; }
  T* row(int64_t index) const { return data + index * stride; }
  T& operator()(int64_t row_index, int64_t column) const { return row(row_index)[column]; }

  Matrix block(int64_t first_row, int64_t row_count, int64_t first_column, int64_t column_count) const {
    return {row(first_row) + first_column, row_count, column_count, stride};
  }
  Matrix row_block(int64_t first, int64_t count) const { return block(first, count, 0, columns); }
  Matrix column_block(int64_t first, int64_t count) const { return block(0, rows, first, count); }

  operator Matrix<const T>() const  // NOLINT(google-explicit-constructor)
    requires(!std::is_const_v<T>)
  {
    return {data, rows, columns, stride};
  }
};

}  // namespace treadle
