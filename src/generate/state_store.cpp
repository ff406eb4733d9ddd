#include "generate/state_store.h"

#include <algorithm>
#include <utility>

#include "core/arithmetic.h"
#include "core/machine.h"
#include "core/units.h"
#include "ops/paged_cache.h"
#include "ops/pointwise.h"

namespace treadle {
namespace {

struct CopiedRows final : HostMemory {
  explicit CopiedRows(int64_t size) : bytes(size) {}
  std::vector<std::byte> bytes;
};

// Refuses what would not fit, before anything is allocated for it.
PagePool checked_pool(const Backend& backend, const Outline& outline, int32_t slots, int64_t context_length) {
  const bool has_cache = !outline.cache_widths.empty();
  const int64_t pages_per_slot = has_cache ? ceil_div(context_length, kPageTokens) : 0;
  const auto bytes = [&](const Backend* device) {
    return slots * (static_cast<double>(pages_per_slot) * kPageTokens * outline.cache_bytes_per_token(backend, device) +
                    outline.state_bytes(backend, device));
  };
  require(context_length <= kLongestSequence && slots * pages_per_slot <= kLongestSequence / kPageTokens &&
              bytes(nullptr) < 0x1p62,
          "a context of {} tokens in each of {} sequences is too large", context_length, slots);
  require_memory(
      backend, [&](const Backend& device) { return static_cast<int64_t>(bytes(&device)); },
      has_cache ? "the context" : "the recurrent state");
  return {slots, pages_per_slot};
}

Tensor slot_row(const Tensor& state, int32_t slot) {
  const int64_t width = state.type.columns();
  return state.slice(slot * width, {width});
}

// Each of `found` must have the shape `leading` followed by the width of its namesake in `kept`.
void require_same_tensors(const NamedTensors& found, const std::map<std::string, Tensor>& kept, const Shape& leading) {
  for (const auto& [name, tensor] : found) require(kept.contains(name), "the state has {}, unlike the model", name);
  for (const auto& [name, tensor] : kept) {
    require(found.contains(name), "the state lacks the model's {}", name);
    TensorType expected = f32(leading);
    expected.shape.push_back(tensor.type.columns());
    const TensorType& type = found.at(name).type;
    const bool is_cache = !leading.empty();
    if (is_cache && type.dtype == DType::kF16) expected.dtype = DType::kF16;
    require(type == expected, "the state's {} is {}, but the model's is {}", name, format_as(type),
            format_as(expected));
  }
}

}  // namespace

StateStore::StateStore(Backend& backend, const Outline& outline, int32_t slots, int64_t context_length)
    : backend_(backend),
      outline_(outline),
      page_bytes_(kPageTokens * outline.cache_bytes_per_token(backend)),
      state_bytes_(outline.state_bytes(backend)),
      pool_(checked_pool(backend, outline, slots, context_length)),
      lengths_(slots),
      untouched_slots_(slots) {
  const int64_t pages = std::ssize(pool_.table());
  if (pages > 0) page_table_ = backend.allocate(i32({slots, pages / slots}));
  for (const auto& [name, width] : outline.cache_widths) {
    const int layer = outline.keeping_layers.at(name);
    const DType dtype = cache_dtype(backend.device_for(layer).precision());
    caches_[name] = backend.allocate_for(layer, {dtype, {pages * kPageTokens, width}});
  }
  for (const auto& [name, width] : outline.state_widths) {
    states_[name] = backend.allocate_for(outline.keeping_layers.at(name), f32({slots, width}));
  }
}

DeviceBytes StateStore::untouched_bytes() const {
  DeviceBytes bytes;
  for (const Backend* device : backend_.devices()) {
    if (!device->uses_host_memory()) continue;
    bytes[device] = pool_.untouched() * kPageTokens * outline_.cache_bytes_per_token(backend_, device) +
                    untouched_slots_ * outline_.state_bytes(backend_, device);
  }
  return bytes;
}

void StateStore::extend(std::span<const Sequence> sequences) {
  for (const Sequence& sequence : sequences) grow(sequence.slot, sequence.length);
  if (std::exchange(table_is_stale_, false)) backend_.write(page_table_, pool_.table());
}

void StateStore::clear(int32_t slot) {
  pool_.release(slot);
  lengths_[slot] = 0;
}

void StateStore::fork(int32_t from, int32_t to) {
  if (from == to) return;
  clear(to);
  if (lengths_[from] == 0) return;
  const int64_t full_pages = std::min(lengths_[from] / kPageTokens, pages_for(lengths_[from]));
  pool_.share(from, to, full_pages);
  table_is_stale_ |= full_pages > 0;
  grow(to, lengths_[from]);

  if (lengths_[from] % kPageTokens != 0) {
    for (const auto& [name, cache] : caches_) {
      backend_.write(page(cache, to, full_pages), backend_.read<std::byte>(page(cache, from, full_pages)));
    }
  }
  Graph graph;
  for (const auto& [name, state] : states_)
    store(graph.tensor(slot_row(state, to)), graph.tensor(slot_row(state, from)));
  if (!graph.nodes().empty()) backend_.compile(std::move(graph))->run();
}

Snapshot StateStore::snapshot(int32_t slot) const {
  const int64_t bytes = lengths_[slot] * (page_bytes_ / kPageTokens) + state_bytes_;
  const int64_t available = available_memory();
  require(bytes <= available, "a copy of the state needs {} of memory, but {} is free", format_bytes(bytes),
          format_bytes(available));
  Snapshot result = checkpoint(slot);
  for (const auto& [name, cache] : caches_) {
    const TensorType type{cache.type.dtype, {result.length, cache.type.columns()}};
    const auto copy = std::make_shared<CopiedRows>(type.bytes());
    std::span<std::byte> rest = copy->bytes;
    for (int64_t index = 0; !rest.empty(); ++index) {
      const Tensor rows = page(cache, slot, index);
      backend_.read_bytes(rows, rest.first(rows.type.bytes()));
      rest = rest.subspan(rows.type.bytes());
    }
    result.caches[name] = {type, copy->bytes.data(), copy};
  }
  return result;
}

Snapshot StateStore::checkpoint(int32_t slot) const {
  Snapshot result{lengths_[slot]};
  for (const auto& [name, state] : states_) {
    const Tensor row = slot_row(state, slot);
    result.states[name] = HostTensor::from_floats(
        row.type.shape, result.length > 0 ? backend_.read(row) : std::vector<float>(row.type.size()));
  }
  return result;
}

void StateStore::restore(int32_t slot, const Snapshot& snapshot) {
  require_same_tensors(snapshot.caches, caches_, {snapshot.length});
  require_same_tensors(snapshot.states, states_, {});
  clear(slot);
  grow(slot, snapshot.length);
  for (const auto& [name, cache] : caches_) {
    const HostTensor& saved = snapshot.caches.at(name);
    const DType dtype = cache.type.dtype;
    for (int64_t index = 0; index < pages_for(snapshot.length); ++index) {
      const Tensor rows = page(cache, slot, index);
      const int64_t first = index * kPageTokens * cache.type.columns();
      if (saved.type.dtype == dtype) {
        backend_.write_bytes(rows, saved.bytes().subspan(bytes_for(dtype, first), rows.type.bytes()));
      } else {
        std::vector<float> values(rows.type.size());
        saved.read(first, values);
        backend_.write(rows, round_for_cache(std::move(values), dtype));
      }
    }
  }
  for (const auto& [name, state] : states_) {
    backend_.write_bytes(slot_row(state, slot), snapshot.states.at(name).bytes());
  }
}

void StateStore::rewind(int32_t slot, const Snapshot& checkpoint) {
  assert(checkpoint.length <= lengths_[slot]);
  const int64_t pages = pages_for(checkpoint.length);
  pool_.release(slot, pages);
  lengths_[slot] = static_cast<int32_t>(checkpoint.length);
  if (pages > 0 && checkpoint.length % kPageTokens != 0 && pool_.is_shared(pool_.pages(slot).back())) {
    std::map<std::string, Tensor> shared;
    for (const auto& [name, cache] : caches_) shared[name] = page(cache, slot, pages - 1);
    pool_.release(slot, pages - 1);
    grow(slot, 0);
    for (const auto& [name, cache] : caches_) {
      backend_.write(page(cache, slot, pages - 1), backend_.read<std::byte>(shared.at(name)));
    }
  }
  for (const auto& [name, state] : states_) {
    backend_.write_bytes(slot_row(state, slot), checkpoint.states.at(name).bytes());
  }
}

int64_t StateStore::pages_for(int64_t tokens) const { return caches_.empty() ? 0 : ceil_div(tokens, kPageTokens); }

void StateStore::grow(int32_t slot, int64_t tokens) {
  lengths_[slot] += tokens;
  table_is_stale_ |= pool_.grow(slot, pages_for(lengths_[slot]));
  untouched_slots_ = std::min<int32_t>(untouched_slots_, std::ssize(lengths_) - slot - 1);
}

Tensor StateStore::page(const Tensor& cache, int32_t slot, int64_t index) const {
  const int64_t width = cache.type.columns();
  return cache.slice(pool_.pages(slot)[index] * kPageTokens * width,
                     {std::min(kPageTokens, lengths_[slot] - index * kPageTokens), width});
}

}  // namespace treadle
