#include "backends/cpu/device.h"

namespace treadle::cpu {

using Form = PreparedConstant::Form;

Packed Device::packed_form(const PreparedConstant& prepared) const {
  const TensorType& type = prepared.source.type;
  const Operand shape{{nullptr, type.rows(), type.columns()}, prepared.form == Form::kPackedRows};
  return products.form(Side::kRight, shape.lines_are_rows, shape.lines(), shape.depth()).at(prepared.data);
}

PreparedConstant& Device::constant(const HostTensor& source, Form form) {
  PreparedConstant prepared{source, form, source.type.size() * int64_t{sizeof(float)}};
  if (form == Form::kCoded) {
    prepared.bytes = products.coded_form(source.type).bytes();
  } else if (form != Form::kFloats) {
    prepared.bytes = packed_form(prepared).bytes();
  }
  return constants.try_emplace({source.data, source.type.shape, source.type.dtype, form}, prepared).first->second;
}

namespace {

// A vector for each thread.
using Staging = std::vector<std::vector<float>>;

float* staged(Staging& staging, int worker, int64_t floats) {
  if (std::ssize(staging[worker]) < floats) staging[worker].resize(floats);
  return staging[worker].data();
}

void fill_packed(Device& device, const PreparedConstant& prepared, Staging& staging) {
  constexpr int64_t kTaskLines = 256;
  const HostTensor& source = prepared.source;
  const Packed packed = device.packed_form(prepared);
  device.team.run(ceil_div(packed.lines, kTaskLines) * packed.slabs(), [&](int64_t task, int worker) {
    const int64_t slab = task % packed.slabs();
    const Range lines = piece(packed.lines, kTaskLines, task / packed.slabs());
    const Range rows = packed.from_rows ? lines : packed.slab(slab);
    const Range columns = packed.from_rows ? packed.slab(slab) : lines;
    const Matrix<float> part{staged(staging, worker, rows.count * columns.count), rows.count, columns.count};
    for (int64_t row = 0; row < rows.count; ++row) {
      source.read((rows.first + row) * source.type.columns() + columns.first,
                  {part.row(row), static_cast<size_t>(columns.count)});
    }
    device.products.pack_slab({part, packed.from_rows}, packed, slab, lines.first);
  });
}

void fill_coded(Device& device, const PreparedConstant& prepared, Staging& staging) {
  CodedMatrix coded = device.products.coded_form(prepared.source.type);
  coded.data = prepared.data;
  const std::byte* blocks = prepared.source.bytes().data();
  const int64_t size = coded.strip_lines * coded.depth;
  const int64_t groups = size / code_form(coded.dtype).group;
  device.team.run(coded.strips(), [&](int64_t strip, int worker) {
    float* memory = staged(staging, worker, 2 * groups + size / int64_t{sizeof(float)});
    const Codes codes{reinterpret_cast<uint8_t*>(memory + 2 * groups), memory, memory + groups};
    const Range lines = piece(coded.lines, coded.strip_lines, strip);  // Spare lines keep what the last strip left.
    unpack_codes(coded.dtype, blocks + bytes_for(coded.dtype, lines.first * coded.depth), lines.count * coded.depth,
                 codes);
    device.simd.coded[quantized_index(coded.dtype)].pack(codes, coded.depth, coded.from(lines.first));
  });
}

}  // namespace

void Device::fill(const std::vector<PreparedConstant*>& wanted) {
  constexpr int64_t kAlignment = 64;
  int64_t total = 0;
  for (const PreparedConstant* prepared : wanted) {
    if (prepared->data == nullptr) total += round_up(prepared->bytes, kAlignment);
  }
  if (total == 0) return;
  const auto pages = std::make_shared<PageBuffer>(total);  // One buffer, so that all of it is in huge pages.
  Staging staging(team.size());

  for (std::byte* next = pages->data(); PreparedConstant* prepared : wanted) {
    if (prepared->data != nullptr) continue;
    prepared->pages = pages;
    prepared->data = next;
    next += round_up(prepared->bytes, kAlignment);
    const HostTensor& source = prepared->source;
    if (prepared->form == Form::kFloats) {
      source.read(0, {reinterpret_cast<float*>(prepared->data), static_cast<size_t>(source.type.size())});
    } else {
      (prepared->form == Form::kCoded ? fill_coded : fill_packed)(*this, *prepared, staging);
    }
    source.release();
  }
}

}  // namespace treadle::cpu
