#include "layers/start.h"

#include <algorithm>
#include <bit>
#include <numeric>
#include <utility>

#include "core/matrix.h"

namespace treadle {
namespace {

// Turns random pairs of rows by random angles. Each round is orthogonal and can double how many rows a row depends on,
// so twice the logarithm of their number mixes them all. A QR factorisation would cost their number instead.
void mix_rows(Matrix<float> matrix, Random random) {
  std::vector<int64_t> order(matrix.rows);
  std::iota(order.begin(), order.end(), 0);
  for (int round = 0; round < 2 * static_cast<int>(std::bit_width(order.size())); ++round) {
    const Random shuffle = random.stream(2 * round);
    const Random angles = random.stream(2 * round + 1);
    for (size_t i = 1; i < order.size(); ++i) std::swap(order[i], order[shuffle.below(i + 1, i)]);
    for (size_t i = 1; i < order.size(); i += 2) {
      // Near a diagonal, so that each takes about half of the other.
      const double turns = (2 * angles.below(4, i - 1) + 0.5 + angles.uniform(i)) / 8;
      const auto cosine = static_cast<float>(std::cos(2 * std::numbers::pi * turns));
      const auto sine = static_cast<float>(std::sin(2 * std::numbers::pi * turns));
      float* first = matrix.row(order[i - 1]);
      float* second = matrix.row(order[i]);
      for (int64_t column = 0; column < matrix.columns; ++column) {
        const float old = first[column];
        first[column] = cosine * old - sine * second[column];
        second[column] = sine * old + cosine * second[column];
      }
    }
  }
}

}  // namespace

Start start_each(std::function<double(int64_t, const Random&)> value) {
  return [value = std::move(value)](const Shape& shape, Random random) {
    std::vector<float> values(f32(shape).size());
    for (int64_t i = 0; i < std::ssize(values); ++i) values[i] = static_cast<float>(value(i, random));
    return values;
  };
}

Start start_constant(double value) {
  return start_each([=](int64_t /*index*/, const Random& /*random*/) { return value; });
}

Start start_uniform(double bound) {
  return start_each([=](int64_t index, const Random& random) { return bound * (2 * random.uniform(index) - 1); });
}

Start start_normal(double deviation) {
  return start_each([=](int64_t index, const Random& random) { return deviation * random.normal(index); });
}

Start start_orthogonal(double gain) {
  return [=](const Shape& shape, Random random) {
    const auto [few, many] = std::minmax(shape.at(0), shape.at(1));
    std::vector<float> tall(many * few);
    for (int64_t i = 0; i < few; ++i) tall[i * few + i] = static_cast<float>(gain);
    mix_rows({tall.data(), many, few}, random);
    if (shape[0] == many) return tall;
    std::vector<float> wide(tall.size());
    for (int64_t row = 0; row < many; ++row) {
      for (int64_t column = 0; column < few; ++column) wide[column * many + row] = tall[row * few + column];
    }
    return wide;
  };
}

}  // namespace treadle
