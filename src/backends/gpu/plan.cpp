#include "backends/gpu/plan.h"

#include <algorithm>
#include <bit>
#include <limits>
#include <utility>

#include "core/units.h"

namespace treadle::gpu {
namespace {

using Append = std::function<void(std::span<const std::byte>)>;

void encode_as_it_is(const HostTensor& source, const Append& append) { append(source.bytes()); }

void encode_as_floats(const HostTensor& source, const Append& append) {
  constexpr int64_t kPieceFloats = 1 << 20;
  std::vector<float> piece;
  for (int64_t first = 0; first < source.type.size(); first += kPieceFloats) {
    piece.resize(std::min(kPieceFloats, source.type.size() - first));
    source.read(first, piece);
    append(std::as_bytes(std::span(piece)));
  }
}

template <class T>
const T& argument_for(std::string_view kernel, std::string_view name, const std::vector<Argument>& arguments) {
  const auto found = std::ranges::find(arguments, name, &Argument::name);
  require(found != arguments.end() && std::holds_alternative<T>(found->value),
          "the kernel {} was given no {}, or one of another type", kernel, name);
  return std::get<T>(found->value);
}

int32_t narrow_number(std::string_view kernel, std::string_view name, int64_t number) {
  require(std::in_range<int32_t>(number), "{}: the {} is {}, and a GPU's limit is {}; use a smaller batch", kernel,
          name, number, std::numeric_limits<int32_t>::max());
  return static_cast<int32_t>(number);
}

void fill_slot(Step& step, const Slot& slot, const std::vector<Argument>& arguments) {
  const std::string_view kernel = step.launch.kernel->name;
  uint32_t* words = &step.launch.words[slot.word];
  switch (slot.kind) {
    case Slot::kInput:
    case Slot::kOutput: {
      const auto& buffers = argument_for<std::vector<Ref>>(kernel, slot.name, arguments);
      assert(std::ssize(buffers) <= slot.count);
      for (int i = 0; i < std::ssize(buffers); ++i) {
        if (!buffers[i]) continue;
        step.bindings.push_back({buffers[i], slot.word + 2 * i, slot.kind == Slot::kOutput});
        step.launch.bytes += static_cast<double>(buffers[i].bytes());
      }
      break;
    }
    case Slot::kInt:
      *words = narrow_number(kernel, slot.name, argument_for<int64_t>(kernel, slot.name, arguments));
      break;
    case Slot::kFloat:
      *words = std::bit_cast<uint32_t>(argument_for<float>(kernel, slot.name, arguments));
      break;
    case Slot::kTable:
    case Slot::kFolded: {
      const auto& table = argument_for<std::vector<uint32_t>>(kernel, slot.name, arguments);
      assert(std::ssize(table) <= slot.count);
      std::ranges::copy(table, words);
      break;
    }
  }
}

}  // namespace

Plan::Plan(Device& device, const Graph& graph) : device_(&device), graph_(&graph), uses_(graph.use_counts()) {
  for (const Node& node : graph.nodes()) {
    std::ranges::copy_if(node.outputs, std::back_inserter(written_tensors_),
                         [&](ValueId id) { return graph[id].tensor.has_value(); });
  }
}

bool Plan::is_steady(ValueId id) const {
  if (!graph()[id].tensor) return graph()[id].is_temporary();
  return std::ranges::none_of(written_tensors_, [&](ValueId written) { return graph().alias(id, written); });
}

Ref Plan::value(ValueId id) {
  Ref& ref = values_[id];
  if (ref) return ref;
  const ValueInfo& info = graph()[id];
  if (info.tensor) {
    const Memory& memory = memory_of(*info.tensor);
    ref.region = &regions_.emplace_back(
        Region{.bytes = info.type.bytes(), .memory = &memory, .address = memory.address + info.tensor->offset});
    ref.element_bytes = element_bytes(info.type.dtype);
  } else if (info.constant) {
    const bool whole_numbers = info.type.dtype == DType::kI32;
    ref.region = constant(id, "plain", 4 * info.type.size(), whole_numbers ? encode_as_it_is : encode_as_floats).region;
  } else {
    ref = temporary(info.type.rows(), info.type.columns(),
                    storage(id) == Storage::kNarrow ? 2 : element_bytes(info.type.dtype));
  }
  ref.rows = info.type.rows();
  ref.columns = info.type.columns();
  return ref;
}

Ref Plan::temporary(int64_t rows, int64_t columns, int64_t element_bytes) {
  const int64_t bytes = rows * columns * element_bytes;
  require(bytes <= traits().largest_allocation,
          "one intermediate result takes {}, and a buffer on {} holds {}; use a smaller batch", format_bytes(bytes),
          traits().id, format_bytes(traits().largest_allocation));
  return {&regions_.emplace_back(Region{bytes}), 0, rows, columns, element_bytes};
}

Ref Plan::constant(ValueId id, std::string form, int64_t bytes, Encoder encode) {
  StoredConstant& shared = device_->constant(graph()[id].constant.value(), std::move(form), bytes, std::move(encode));
  return {&regions_.emplace_back(Region{.bytes = bytes, .constant = &shared}), 0, 1, bytes, 1};
}

Ref Plan::integers(std::vector<int32_t> values) {
  const int64_t count = std::ssize(values);
  StoredConstant& table = tables_.emplace_back(
      StoredConstant{HostTensor::from_ints({count}, std::move(values)), 4 * count, encode_as_it_is});
  return {&regions_.emplace_back(Region{.bytes = table.bytes, .constant = &table}), 0, 1, count};
}

void Plan::launch(std::string_view kernel, int64_t groups, const std::vector<Argument>& arguments, Work work) {
  const Signature* signature = device_->driver().find_kernel(kernel);
  require(signature != nullptr, "{} has no kernel {}", traits().id, kernel);
  require(arguments.size() == signature->slots.size() + signature->options.size(),
          "the kernel {} was given {} arguments, and has {}", kernel, arguments.size(),
          signature->slots.size() + signature->options.size());
  if (groups == 0) return;
  Step step{.label = fmt::format("{} {}", kernel, detail_),
            .launch = {.kernel = signature,
                       .words = std::vector<uint32_t>(signature->words),
                       .groups = narrow_number(kernel, "number of groups", groups),
                       .operations = work.operations},
            .work = std::move(work)};
  for (const Slot& slot : signature->slots) fill_slot(step, slot, arguments);
  for (const std::string_view option : signature->options) {
    step.launch.options.push_back(static_cast<int32_t>(argument_for<int64_t>(kernel, option, arguments)));
  }
  require(std::ranges::contains(signature->variants, step.launch.options), "the kernel {} has no such options", kernel);
  steps_.push_back(std::move(step));
}

}  // namespace treadle::gpu
