// A model without its weights: one definition that serves training, prefill and decoding.
#pragma once

#include <memory>
#include <string_view>
#include <vector>

#include "core/json.h"
#include "layers/batch.h"
#include "layers/scope.h"
#include "models/prediction.h"

namespace treadle {

class Architecture {
 public:
  virtual ~Architecture() = default;

  virtual Prediction forward(const Scope& scope, const Batch& batch) const = 0;

  virtual int64_t vocab_size() const = 0;
  virtual int64_t context_length() const = 0;
  // As config.json holds it.
  virtual Json config() const = 0;
  // One line, such as "llama, 4 layers of width 128, 4 heads".
  virtual std::string summary() const = 0;

  // In the order that forward() asks for them.
  std::vector<Parameter> parameters() const;
  int64_t parameter_count() const;
};

// From the contents of a config.json. `origin` names it in errors.
std::shared_ptr<const Architecture> make_architecture(const Json& config, std::string_view origin);
std::shared_ptr<const Architecture> read_architecture(const Path& config_file);

struct SizeRequest {
  int64_t parameters;  // In all; the result is near it.
  int64_t vocab_size;
  int64_t context_length;
};

// A well-proportioned configuration of the architecture that `--arch` calls `name`.
Json config_for_size(std::string_view name, const SizeRequest& request);

}  // namespace treadle
