#include "models/file_layout.h"

#include <algorithm>
#include <cassert>
#include <utility>

namespace treadle {
namespace {

bool is_selected(const StoredTensor& tensor, FileLayout::Patterns patterns) {
  return std::ranges::any_of(patterns, [&](auto pattern) { return tensor.name.contains(pattern); });
}

}  // namespace

FileLayout FileLayout::of(const Architecture& architecture) {
  FileLayout layout;
  for (const Parameter& parameter : architecture.parameters()) {
    layout.tensors.push_back({parameter.name, parameter.shape, {{parameter.name, View::whole(parameter.shape)}}});
  }
  return layout;
}

void FileLayout::change(Patterns patterns, const Change& change) {
  for (StoredTensor& tensor : tensors) {
    if (is_selected(tensor, patterns)) change(tensor);
  }
}

void FileLayout::divide(Patterns patterns,
                        const std::function<std::vector<StoredTensor>(const StoredTensor&)>& pieces) {
  for (StoredTensor& tensor : std::exchange(tensors, {})) {
    if (is_selected(tensor, patterns)) {
      std::ranges::move(pieces(tensor), std::back_inserter(tensors));
    } else {
      tensors.push_back(std::move(tensor));
    }
  }
}

void FileLayout::stack(Patterns endings, std::string_view stacked_ending) {
  std::map<std::string, StoredTensor> stacks;
  for (const std::string_view ending : endings) {
    std::erase_if(tensors, [&](const StoredTensor& tensor) {
      if (!tensor.name.ends_with(ending)) return false;
      const std::string name = tensor.name.substr(0, tensor.name.size() - ending.size()).append(stacked_ending);
      const auto [entry, is_new] = stacks.try_emplace(name, StoredTensor{name, tensor.shape});
      StoredTensor& stacked = entry->second;
      if (is_new) stacked.shape.insert(stacked.shape.begin(), 0);
      ++stacked.shape[0];
      std::ranges::copy(tensor.parts, std::back_inserter(stacked.parts));
      return true;
    });
  }
  for (auto& [name, stacked] : stacks) tensors.push_back(std::move(stacked));
}

void FileLayout::rename(std::initializer_list<Renaming> table) {
  for (StoredTensor& tensor : tensors) {
    for (const auto& [ours, theirs] : table) {
      const size_t at = tensor.name.find(ours);
      if (at == std::string::npos) continue;
      tensor.name.replace(at, ours.size(), theirs);
      break;
    }
  }
}

const StoredTensor& FileLayout::operator()(const Parameter& parameter) const {
  const auto found = std::ranges::find_if(tensors, [&](const StoredTensor& tensor) {
    return std::ranges::contains(tensor.parts, parameter.name, &StoredPart::parameter);
  });
  assert(found != tensors.end());
  return *found;
}

void transpose_matrix(StoredTensor& tensor) {
  View& view = tensor.parts.front().view;
  view = view.transpose(0);
  tensor.shape = view.shape;
}

FileLayout::Change reshape_to(Shape shape) {
  return [shape = std::move(shape)](StoredTensor& tensor) {
    const int64_t left = f32(tensor.shape).size() / -f32(shape).size();
    Shape changed = shape;
    std::ranges::replace(changed, -1, left);
    require(f32(changed).size() == f32(tensor.shape).size(), "{} is {}, and cannot be stored as {}", tensor.name,
            format_as(f32(tensor.shape)), format_as(f32(changed)));
    tensor.shape = changed;
  };
}

FileLayout::Change pair_rope_rows(int64_t head_dim) {
  return [head_dim](StoredTensor& tensor) {
    View& view = tensor.parts.front().view;
    view = view.split(0, view.shape[0] / head_dim).split(1, 2).transpose(1);
  };
}

}  // namespace treadle
