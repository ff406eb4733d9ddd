// What the commands that generate text share.
#pragma once

#include "cli/command.h"
#include "generate/generation.h"

namespace treadle {

// -n, --stop, and the flags for sampling and penalties.
class GenerationFlags {
 public:
  void declare(Flags& flags);

  // Without the model's end tokens.
  GenerationOptions options(const Invocation& invocation) const;
  // How many tokens to leave after a prompt, unless -c says.
  int64_t room(const Architecture& architecture) const;

 private:
  int64_t max_tokens_ = -1;
  GenerationOptions options_{.sampling = {.temperature = 0.8, .top_k = 40, .top_p = 0.95, .min_p = 0.05}};
};

// What to tell a user whose context is too small.
const char* mend_for_context(const Architecture& architecture, int64_t context);

// For JSON.
const char* ending_name(Ending ending);

}  // namespace treadle
