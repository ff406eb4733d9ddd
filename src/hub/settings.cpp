#include "hub/settings.h"

#include <algorithm>
#include <cstdlib>

#include "core/environment.h"
#include "core/error.h"

namespace treadle {
namespace {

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
  const Path home = path_variable({"HF_HOME"}, user_cache_folder() / "huggingface");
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
