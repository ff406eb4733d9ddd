#pragma once

#include <nlohmann/json.hpp>

#include "core/json.h"

namespace treadle {

// As OpenAI's interface and transformers spell them.
struct Conversation {
  Json messages;
  Json tools;      // Null or an array.
  Json variables;  // Null, or an object of further variables for the template, such as "enable_thinking".
};

}  // namespace treadle
