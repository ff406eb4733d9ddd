// Groups of flags that several commands have.
#pragma once

#include "cli/command.h"
#include "data/sources.h"
#include "models/model.h"

namespace treadle {

// -m and --tokenizer, and the adapters and control vectors that go on the model.
struct ModelFlags {
  struct Scaled {
    Path path;
    float scale = 1;
  };

  std::optional<Path> path;
  std::optional<Path> tokenizer;
  std::vector<Scaled> adapters;
  std::vector<Scaled> control_vectors;
  std::vector<std::string> steered_layers;  // The first and the last, or none for all.

  void declare(Flags& flags);
  // Throws if -m was not given.
  Model load() const;
};

// -c if it was given, with a remark if the model was not made for it. Otherwise `wanted`, within the model's context,
// if it has one. A -c past the model's learned positions is an error.
int64_t choose_context(const Invocation& invocation, const Architecture& architecture, int64_t wanted);

// -p or -f.
struct PromptFlags {
  std::optional<std::string> prompt;
  std::optional<Path> file;

  void declare(Flags& flags);
  // Empty if neither was given.
  std::string read() const;
};

// --data, --text-field and --document-separator.
void declare_data_flags(Flags& flags, SourceOptions& options);

}  // namespace treadle
