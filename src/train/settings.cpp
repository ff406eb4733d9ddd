#include "train/settings.h"

#include <limits>
#include <nlohmann/json.hpp>

namespace treadle {
namespace {

// The stored form: calls field(key, member) for each. `S` and `P` are const for writing.
template <class S, class P, class Field>
void for_each_field(S& settings, P& progress, Field field) {
  field("data", settings.data.paths);
  field("document_separator", settings.data.document_separator);
  field("text_field", settings.data.text_field);
  field("prefer_examples", settings.data.prefer_examples);
  field("valid", settings.valid);
  field("held_out", settings.held_out);
  field("fingerprint", settings.fingerprint);
  field("steps", settings.length.steps);
  field("epochs", settings.length.epochs);
  field("time", settings.length.seconds);
  field("seq_len", settings.seq_len);
  field("batch_size", settings.batch_size);
  field("accumulate", settings.accumulate);
  field("shuffle", settings.shuffle);
  field("seed", settings.seed);
  field("optimizer", settings.optimizer.kind);
  field("momentum", settings.optimizer.momentum);
  field("beta1", settings.optimizer.beta1);
  field("beta2", settings.optimizer.beta2);
  field("weight_decay", settings.optimizer.weight_decay);
  field("clip", settings.optimizer.clip);
  field("lr", settings.schedule.peak);
  field("schedule", settings.schedule.decay);
  field("lr_floor", settings.schedule.floor);
  field("warmup_steps", settings.schedule.warmup_steps);
  field("precision", settings.precision);
  field("recompute", settings.recompute);
  field("save_every", settings.save_every);
  field("steps_done", progress.step);
  field("tokens_done", progress.tokens);
  field("seconds_done", progress.seconds);
}

template <class T>
Json encode(const T& value) {
  if constexpr (std::is_enum_v<T>) {
    return format_as(value);
  } else {
    return value;
  }
}

template <class T>
Json encode(const std::optional<T>& value) {
  return value ? encode(*value) : Json();
}

template <class T>
void decode(const Json& json, T& value) {
  if constexpr (std::is_enum_v<T>) {
    value = parse_name<T>(json.get<std::string>());
  } else {
    json.get_to(value);
  }
}

template <class T>
void decode(const Json& json, std::optional<T>& value) {
  if (!json.is_null()) decode(json, value.emplace());
}

}  // namespace

Json to_json(const Settings& settings, const Progress& progress) {
  Json json;
  for_each_field(settings, progress, [&](const char* key, const auto& value) { json[key] = encode(value); });
  return json;
}

std::pair<Settings, Progress> settings_from_json(const Json& json, std::string_view origin) {
  Settings settings;
  Progress progress;
  for_each_field(settings, progress, [&](std::string_view key, auto& value) {
    if ((key == "lr_floor" || key == "prefer_examples") && !json.contains(key)) return;  // These are optional.
    try {
      decode(json.at(key), value);
    } catch (const std::exception&) {
      fail("{} is damaged: its setting \"{}\" is missing or wrong", origin, key);
    }
  });
  const auto is_count = [](int64_t value) { return value > 0 && value <= std::numeric_limits<int32_t>::max(); };
  require(is_count(settings.seq_len) && is_count(settings.batch_size) && is_count(settings.accumulate) &&
              settings.length.is_set() && settings.held_out >= 0 && progress.step >= 0,
          "{} is damaged: a size in its settings is impossible", origin);
  return {settings, progress};
}

}  // namespace treadle
