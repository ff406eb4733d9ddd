#include "backends/gpu/lowering/stored.h"

#include <algorithm>
#include <bit>
#include <cmath>
#include <cstring>
#include <utility>

namespace treadle::gpu {
namespace {

constexpr int64_t kLoadBytes = 16;  // The widest that a thread loads at once.

int low_plane_bits(CodeForm form) { return static_cast<int>(std::bit_floor(static_cast<unsigned>(form.bits))); }
int scale_numbers(CodeForm form) { return form.levels == Levels::kOffset ? 2 : 1; }  // For each group.

// Where the parts of a row start, in bytes, after its 16-bit numbers or the low bits of its codes.
struct RowParts {
  int64_t high_plane = 0;
  int64_t scales = 0;
  int64_t end = 0;
};

RowParts row_parts(const StoredForm& form) {
  if (form.encoding <= Encoding::kAlignedFloats) return {.end = 4 * form.columns};
  const auto plane_bytes = [&](int bits) { return round_up(form.columns * bits / 8, kLoadBytes); };
  if (form.encoding != Encoding::kCodes) {
    return {.scales = plane_bytes(16),
            .end = plane_bytes(16) + (form.encoding == Encoding::kScaledHalves ? kLoadBytes : 0)};
  }
  const int64_t high_plane = plane_bytes(low_plane_bits(form.codes));
  const int64_t scales = high_plane + plane_bytes(form.codes.bits - low_plane_bits(form.codes));
  return {high_plane, scales,
          scales + round_up(form.columns / form.codes.group * scale_numbers(form.codes) * 2, kLoadBytes)};
}

// Takes kWidth bits of each code, from `first_bit` on.
template <int kWidth>
void write_plane(std::span<const uint8_t> codes, int first_bit, std::byte* plane) {
  constexpr uint32_t kMask = ((1U << kWidth) - 1) * 0x01010101U;
  std::array<uint32_t, 8 / kWidth> steps;
  for (size_t first = 0; first < codes.size(); first += sizeof(steps), plane += sizeof(uint32_t)) {
    std::memcpy(steps.data(), &codes[first], sizeof(steps));
    uint32_t word = 0;
#pragma GCC unroll 8
    for (size_t step = 0; step < steps.size(); ++step) word |= (steps[step] >> first_bit & kMask) << step * kWidth;
    if constexpr (kWidth == 8) word ^= 0x80808080U;
    std::memcpy(plane, &word, sizeof(word));
  }
}

class RowEncoder {
 public:
  RowEncoder(const HostTensor& source, const StoredForm& form)
      : source_(source), form_(form), parts_(row_parts(form)), floats_(form.columns), codes_(form.columns) {}

  // Leaves the padding as it is.
  void encode(int64_t row, std::byte* out) {
    const DType dtype = source_.type.dtype;
    const int64_t bytes = bytes_for(dtype, form_.columns);
    const std::byte* original = source_.bytes().data() + row * bytes;
    if (form_.encoding == Encoding::kCodes) return encode_codes(original, out);
    if (form_.encoding == Encoding::kFloats) {
      return source_.read(row * form_.columns, {reinterpret_cast<float*>(out), floats_.size()});
    }
    if (dtype != DType::kF32) return static_cast<void>(std::memcpy(out, original, bytes));
    source_.read(row * form_.columns, floats_);
    if (form_.encoding == Encoding::kBF16) return encode_floats(floats_, DType::kBF16, out);
    encode_scaled_halves(out);
  }

 private:
  // A power of two takes the largest finite number to between 2^14 and 2^15, unless it is next to nothing.
  void encode_scaled_halves(std::byte* out) {
    float largest = 0x1p-100F;
    for (const float value : floats_) largest = std::isfinite(value) ? std::max(largest, std::abs(value)) : largest;
    const float scale = std::ldexp(1.0F, std::ilogb(largest) - 14);
    for (float& value : floats_) value /= scale;
    encode_floats(floats_, DType::kF16, out);
    std::memcpy(out + parts_.scales, &scale, sizeof(scale));
  }

  void encode_codes(const std::byte* blocks, std::byte* out) {
    const int64_t groups = form_.columns / form_.codes.group;
    float* scales = floats_.data();
    float* offsets = scales + groups;
    unpack_codes(source_.type.dtype, blocks, form_.columns, {codes_.data(), scales, offsets});
    const int low_bits = low_plane_bits(form_.codes);
    (low_bits == 2 ? write_plane<2> : low_bits == 4 ? write_plane<4> : write_plane<8>)(codes_, 0, out);
    if (const int high_bits = form_.codes.bits - low_bits; high_bits > 0) {
      (high_bits == 1 ? write_plane<1> : write_plane<2>)(codes_, low_bits, out + parts_.high_plane);
    }
    if (form_.codes.levels != Levels::kOffset) {
      return encode_floats(std::span(scales, groups), DType::kF16, out + parts_.scales);
    }
    const std::span pairs(offsets + groups, 2 * groups);
    for (int64_t group = 0; group < groups; ++group) {
      pairs[2 * group] = scales[group];
      pairs[2 * group + 1] = offsets[group];
    }
    encode_floats(pairs, DType::kF16, out + parts_.scales);
  }

  const HostTensor& source_;
  StoredForm form_;
  RowParts parts_;
  std::vector<float> floats_;
  std::vector<uint8_t> codes_;
};

Encoder encoder_to(const StoredForm& form) {
  return [form](const HostTensor& source, const auto& append) {
    constexpr int64_t kPieceBytes = 4 << 20;
    const int64_t row_bytes = form.row_bytes();
    const int64_t rows = source.type.rows();
    const int64_t piece_rows = std::min(rows, ceil_div(kPieceBytes, row_bytes));
    std::vector<std::byte> piece(piece_rows * row_bytes);
    RowEncoder encoder(source, form);
    for (int64_t first = 0; first < rows; first += piece_rows) {
      const int64_t count = std::min(piece_rows, rows - first);
      for (int64_t row = 0; row < count; ++row) encoder.encode(first + row, &piece[row * row_bytes]);
      append(std::span(piece).first(count * row_bytes));
    }
  };
}

}  // namespace

int64_t StoredForm::row_bytes() const { return row_parts(*this).end; }

StoredForm stored_form(const TensorType& type, Precision precision) {
  if (precision == Precision::kF32) return {Encoding::kFloats, type.columns()};
  if (is_quantized(type.dtype)) return {Encoding::kCodes, type.columns(), code_form(type.dtype)};
  if (type.dtype == DType::kF16) return {Encoding::kHalves, type.columns()};
  const bool brain = type.dtype == DType::kBF16 || precision == Precision::kBF16;
  return {brain ? Encoding::kBF16 : Encoding::kScaledHalves, type.columns()};
}

Stored stored(Plan& plan, ValueId id) {
  const ValueInfo& info = plan.graph()[id];
  const StoredForm form = stored_form(info.type, plan.precision());
  if (!info.constant || form.encoding == Encoding::kFloats) return stored(plan.value(id));
  Ref data = plan.constant(id, "stored", info.type.rows() * form.row_bytes(), encoder_to(form));
  data.rows = info.type.rows();
  data.columns = form.row_bytes();
  return {data, form};
}

Stored stored_stack(Plan& plan, std::span<const ValueId> matrices) {
  std::vector<HostTensor> sources;
  std::string name = "stack of";
  for (const ValueId id : matrices) {
    name += fmt::format(" {}", fmt::ptr(sources.emplace_back(plan.graph()[id].constant.value()).data));
  }
  const StoredForm form = stored_form(sources[0].type, plan.precision());
  const int64_t rows = std::ssize(sources) * sources[0].type.rows();
  const auto encode = [sources, form](const HostTensor& /*first*/, const auto& append) {
    for (const HostTensor& source : sources) {
      encoder_to(form)(source, append);
      source.release();
    }
  };
  const Region* region = plan.constant(matrices[0], name, rows * form.row_bytes(), encode).region;
  if (form.encoding == Encoding::kFloats) return stored(Ref{region, 0, rows, form.columns});
  return {{region, 0, rows, form.row_bytes(), 1}, form};
}

Stored stored(Ref floats) {
  return {floats, {floats.rows_are_aligned(kLoadBytes) ? Encoding::kAlignedFloats : Encoding::kFloats, floats.columns}};
}

std::vector<Argument> with_form(const StoredForm& form, std::vector<Argument> arguments) {
  const RowParts parts = row_parts(form);
  arguments.insert(
      arguments.end(),
      {{"stored_form", std::vector{static_cast<uint32_t>(form.encoding), static_cast<uint32_t>(form.codes.bits),
                                   static_cast<uint32_t>(form.codes.group), static_cast<uint32_t>(form.codes.levels)}},
       {"stored_columns", form.columns},
       {"stored_row_words", parts.end / 4},
       {"stored_high_plane", parts.high_plane / 4},
       {"stored_scales", parts.scales / 4}});
  return arguments;
}

}  // namespace treadle::gpu
