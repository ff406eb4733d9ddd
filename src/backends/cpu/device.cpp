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
  if (form != Form::kFloats) prepared.bytes = packed_form(prepared).bytes();
  return constants.try_emplace({source.data, source.type.shape, source.type.dtype, form}, prepared).first->second;
}

void Device::fill(const std::vector<PreparedConstant*>& wanted) {
  constexpr int64_t kAlignment = 64;
  constexpr int64_t kTaskLines = 256;
  int64_t total = 0;
  for (const PreparedConstant* prepared : wanted) {
    if (prepared->data == nullptr) total += round_up(prepared->bytes, kAlignment);
  }
  if (total == 0) return;
  const auto pages = std::make_shared<PageBuffer>(total);  // One buffer, so that all of it is in huge pages.
  std::vector<std::vector<float>> staging(team.size(), std::vector<float>(kTaskLines * 2 * kMaxSteps));

  for (std::byte* next = pages->data(); PreparedConstant* prepared : wanted) {
    if (prepared->data != nullptr) continue;
    prepared->pages = pages;
    prepared->data = next;
    next += round_up(prepared->bytes, kAlignment);
    const HostTensor& source = prepared->source;
    if (prepared->form == Form::kFloats) {
      source.read(0, {reinterpret_cast<float*>(prepared->data), static_cast<size_t>(source.type.size())});
    } else {
      const Packed packed = packed_form(*prepared);
      team.run(ceil_div(packed.lines, kTaskLines) * packed.slabs(), [&](int64_t task, int worker) {
        const int64_t slab = task % packed.slabs();
        const Range lines = piece(packed.lines, kTaskLines, task / packed.slabs());
        const Range rows = packed.from_rows ? lines : packed.slab(slab);
        const Range columns = packed.from_rows ? packed.slab(slab) : lines;
        const Matrix<float> part{staging[worker].data(), rows.count, columns.count};
        for (int64_t row = 0; row < rows.count; ++row) {
          source.read((rows.first + row) * source.type.columns() + columns.first,
                      {part.row(row), static_cast<size_t>(columns.count)});
        }
        products.pack_slab({part, packed.from_rows}, packed, slab, lines.first);
      });
    }
    source.release();
  }
}

}  // namespace treadle::cpu
