// The flags that say how to train, whatever is trained.
#pragma once

#include "cli/command.h"
#include "train/preparation.h"

namespace treadle {

class TrainingFlags {
 public:
  // They differ in their defaults.
  enum class Use : uint8_t { kTraining, kFinetuning };

  void declare(Flags& flags, Use use);

  // With zero for the sizes, the length and the learning rate where they were not given.
  Request request(Invocation& invocation) const;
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
