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

// Calls work(task, worker) for `tasks_each` tasks in each block of `block_rows` rows. It releases the source as it
// goes, so that a large weight is never resident twice.
void for_each_row_block(Device& device, const HostTensor& source, int64_t block_rows, int64_t tasks_each,
                        const std::function<void(int64_t, int)>& work) {
  constexpr int64_t kBatchBytes = 2 << 20;
  const std::span bytes = source.bytes();
  const int64_t block_bytes = bytes_for(source.type.dtype, block_rows * source.type.columns());
  const int64_t batch = std::max<int64_t>(kBatchBytes / block_bytes, 2 * device.team.size());
  const int64_t blocks = ceil_div(source.type.rows(), block_rows);
  for (int64_t index = 0; index * batch < blocks; ++index) {
    const Range own = piece(blocks, batch, index);
    device.team.run(own.count * tasks_each,
                    [&](int64_t task, int worker) { work(own.first * tasks_each + task, worker); });
    const Range done = piece(std::ssize(bytes), batch * block_bytes, index);
    source.memory->release(bytes.subspan(done.first, done.count));
  }
}

void fill_packed(Device& device, const PreparedConstant& prepared, Staging& staging) {
  constexpr int64_t kTaskLines = 256;
  const HostTensor& source = prepared.source;
  const Packed packed = device.packed_form(prepared);
  const int64_t block_rows = packed.from_rows ? kTaskLines : source.type.rows();
  const int64_t tasks_each = packed.slabs() * (packed.from_rows ? 1 : ceil_div(packed.lines, kTaskLines));
  for_each_row_block(device, source, block_rows, tasks_each, [&](int64_t task, int worker) {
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
  for_each_row_block(device, prepared.source, coded.strip_lines, 1, [&](int64_t strip, int worker) {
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
