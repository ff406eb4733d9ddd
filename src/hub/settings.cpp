#include "hub/settings.h"

#include <strings.h>

#include <algorithm>
#include <array>
#include <cstdlib>

#include "core/error.h"

namespace treadle {
namespace {

using Variables = std::initializer_list<const char*>;

// The first that is set and not empty.
std::string text_variable(Variables names, std::string otherwise = "") {
  for (const char* name : names) {
    const char* value = std::getenv(name);
    if (value != nullptr && *value != 0) return value;
  }
  return otherwise;
}

bool flag_variable(Variables names) {
  const std::string value = text_variable(names);
  return std::ranges::any_of(std::array{"1", "on", "yes", "true"},
                             [&](const char* word) { return ::strcasecmp(value.c_str(), word) == 0; });
}

Path path_variable(Variables names, const Path& otherwise) {
  const std::string path = text_variable(names, otherwise);
  return path.starts_with("~/") ? text_variable({"HOME"}, "~") + path.substr(1) : path;
}

int64_t seconds_variable(const char* name) {
  constexpr int64_t kUsual = 10;
  constexpr int64_t kLongest = 3600;
  const int64_t seconds = std::strtoll(text_variable({name}).c_str(), nullptr, 10);
  return seconds > 0 ? std::min(seconds, kLongest) : kUsual;
}

std::string read_hub_token(const Path& home) {
  if (flag_variable({"HF_HUB_DISABLE_IMPLICIT_TOKEN"})) return "";
  std::string token = text_variable({"HF_TOKEN", "HUGGING_FACE_HUB_TOKEN"});
  const Path file = path_variable({"HF_TOKEN_PATH"}, home / "token");
  std::error_code unreadable;
  if (token.empty() && is_regular_file(file, unreadable)) token = read_file(file);
  std::erase_if(token, [](unsigned char letter) { return letter <= ' '; });  // A line break would end its header.
  return token;
}

}  // namespace

HubSettings HubSettings::from_environment() {
  const Path home = path_variable({"HF_HOME"}, path_variable({"XDG_CACHE_HOME"}, "~/.cache") / "huggingface");
  std::string endpoint = text_variable({"HF_ENDPOINT"}, "https://huggingface.co");
  require(endpoint.starts_with("https://") || endpoint.starts_with("http://"),
          "HF_ENDPOINT does not start with https:// or http://");
  while (endpoint.ends_with('/')) endpoint.pop_back();
  const bool offline = flag_variable({"HF_HUB_OFFLINE", "TRANSFORMERS_OFFLINE"});
  return {.endpoint = endpoint,
          .token = offline ? "" : read_hub_token(home),
          .certificate_file = text_variable({"SSL_CERT_FILE", "REQUESTS_CA_BUNDLE", "CURL_CA_BUNDLE"}),
          .certificate_folder = text_variable({"SSL_CERT_DIR"}),
          .cache = path_variable({"HF_HUB_CACHE", "HUGGINGFACE_HUB_CACHE"}, home / "hub"),
          .offline = offline,
          .listing_patience = seconds_variable("HF_HUB_ETAG_TIMEOUT"),
          .download_patience = seconds_variable("HF_HUB_DOWNLOAD_TIMEOUT")};
}

}  // namespace treadle
