#include "models/tuned_state.h"

#include <ranges>

#include "formats/torch_archive.h"
#include "formats/torch_writer.h"
#include "models/adapter_reader.h"

namespace treadle {
namespace {

std::string time_state_name(int layer) { return fmt::format("blocks.{}.att.time_state", layer); }

}  // namespace

Adapter load_tuned_state(const Path& file, const Model& base, std::string_view base_sample) {
  AdapterReader reader(base, read_torch_archive(file), file.string());
  reader.adapter.tuning.has_starts = true;
  for (const auto& [layer, shape] : reader.outline().scan_states) {
    const HostTensor state = reader.take(time_state_name(layer), {shape[0], shape[2], shape[1]});
    reader.adapter.weights[start_state(layer)] = transposed(state);
  }
  return reader.finish(base_sample);
}

void save_tuned_state(const Model& model, const Path& file) {
  const Adapter& adapter = *model.adapter;
  const Outline outline(*model.base->architecture);
  require(adapter.tuning.has_starts && adapter.weights.size() == outline.scan_states.size() && adapter.replaced.empty(),
          "{} can hold a tuned state, and nothing else", file.filename().string());
  NamedTensors tensors;
  for (const int layer : std::views::keys(outline.scan_states)) {
    tensors[time_state_name(layer)] = transposed(adapter.weights.at(start_state(layer)));
  }
  write_torch_archive(file, tensors);
}

}  // namespace treadle
