// How a file names and arranges a model's parameters. One description serves reading, writing and gradients.
#pragma once

#include <initializer_list>

#include "formats/named_tensors.h"
#include "models/architecture.h"
#include "models/view.h"

namespace treadle {

// By parameter name, with each parameter's shape, in any encoding but i32.
using Weights = NamedTensors;

// What a file holds in place of a parameter's value x.
struct ValueMap {
  double (*stored)(double x);
  double (*slope)(double x);
  double (*inverse)(double stored);
};

struct StoredPart {
  std::string parameter;
  View view;
};

// A tensor of a file. Its elements are those of its parts, one after another.
struct StoredTensor {
  std::string name;
  Shape shape;
  std::vector<StoredPart> parts;
  const ValueMap* map = nullptr;
  DType dtype = DType::kF32;  // As it was read.
};

// Every element of every parameter is in exactly one part.
struct FileLayout {
  // A pattern selects the tensors whose names contain it.
  using Patterns = std::initializer_list<std::string_view>;
  using Change = std::function<void(StoredTensor&)>;
  struct Renaming {
    std::string_view ours;
    std::string_view theirs;
  };

  std::vector<StoredTensor> tensors;
  std::vector<std::string> ignored;  // Patterns of other tensors that a file may have.

  // Each parameter as it is. The rest edit that, in the order they are called.
  static FileLayout of(const Architecture& architecture);

  void change(Patterns patterns, const Change& change);
  void divide(Patterns patterns, const std::function<std::vector<StoredTensor>(const StoredTensor&)>& pieces);
  // Stacks the tensors of a scope whose names end in `endings`, in that order, on a new leading axis.
  void stack(Patterns endings, std::string_view stacked_ending);
  // In each name, the first row that matches replaces its pattern.
  void rename(std::initializer_list<Renaming> table);
  void rename(std::string_view ours, std::string_view theirs) { rename({Renaming{ours, theirs}}); }

  // The first tensor that has a part of `parameter`.
  const StoredTensor& operator()(const Parameter& parameter) const;
};

// Changes that several formats make.
void transpose_matrix(StoredTensor& tensor);
// One size may be -1, for whatever is left.
FileLayout::Change reshape_to(Shape shape);
// Puts the two rows of a head that RoPE turns together next to each other, instead of half a head apart.
FileLayout::Change pair_rope_rows(int64_t head_dim);

}  // namespace treadle
