#pragma once
namespace treadle::dialect {
struct alignas(8) vec2 {
  float x, y;
};
struct alignas(16) vec4 {
  float x, y, z, w;
};
struct alignas(8) uvec2 {
  uint x, y;
};
struct alignas(16) uvec4 {
  uint x, y, z, w;
};
}  // namespace treadle::dialect
