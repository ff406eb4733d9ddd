// The flags that say how to train, whatever is trained.
#pragma once

#include "cli/flags.h"
#include "train/settings.h"

namespace treadle {

class TrainingFlags {
 public:
  void declare(Flags& flags);

  // With zero for the sizes, the length and the learning rate where they were not given.
  Settings settings() const;
  // Applies the flags that a resumed run may change, and throws if any other of them was given.
  void amend(Settings& saved, const Flags& flags) const;

 private:
  Length length() const;

  Settings settings_;
  std::optional<std::string> time_;
  std::optional<OptimizerKind> optimizer_;
  std::optional<Decay> decay_;
  bool in_order_ = false;
};

}  // namespace treadle
