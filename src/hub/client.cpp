#include "hub/client.h"

#include <curl/curl.h>

#include <algorithm>
#include <array>
#include <cctype>
#include <cstdlib>
#include <exception>
#include <utility>

#include "core/shared_library.h"
#include "hub/checksum.h"

namespace treadle {
namespace {

constexpr long kHttpOk = 200;
constexpr long kHttpPartial = 206;

std::string escaped_path(std::string_view path) {
  std::string escaped;
  for (const unsigned char letter : path) {
    const bool plain = std::isalnum(letter) != 0 || std::string_view("/-._~").contains(letter);
    escaped += plain ? std::string(1, letter) : fmt::format("%{:02X}", letter);
  }
  return escaped;
}

// Such as "https://host:8080".
std::string_view origin_of(std::string_view url) { return url.substr(0, url.find('/', url.find("//") + 2)); }

[[noreturn]] void fail_with_status(std::string_view origin, long status, bool sent_token) {
  const std::string answer = fmt::format("{} answered {}", origin, status);
  if (status == 408 || status == 429 || status >= 500) throw PassingError(answer);
  if (status != 401 && status != 403 && status != 404) fail("{}", answer);
  fail("{}: the name is wrong, or the model is private or gated and {}", answer,
       sent_token ? "your token has no access to it" : "needs a token in HF_TOKEN");
}

}  // namespace

// One libcurl handle, which keeps its connections open between requests. libcurl reads the proxy variables itself.
class HubClient::Connection {
 public:
  struct Reply {
    long status;
    std::string redirect;
  };

  explicit Connection(const HubSettings& settings) {
    require(handle_ != nullptr, "libcurl cannot start");
    set(CURLOPT_USERAGENT, "treadle");
    set(CURLOPT_NOSIGNAL, 1L);
    set(CURLOPT_HTTPAUTH, CURLAUTH_BEARER);
    set(CURLOPT_ERRORBUFFER, problem_.data());
    set(CURLOPT_LOW_SPEED_LIMIT, 1L);
    set(CURLOPT_WRITEFUNCTION, &Connection::on_bytes);
    set(CURLOPT_WRITEDATA, this);
    if (!settings.certificate_file.empty()) set(CURLOPT_CAINFO, settings.certificate_file.c_str());
    if (!settings.certificate_folder.empty()) set(CURLOPT_CAPATH, settings.certificate_folder.c_str());
  }

  // `token` may be null.
  Reply send(const std::string& url, const char* token, const Request& request, const Receiver& receive) {
    set(CURLOPT_URL, url.c_str());
    set(receive ? CURLOPT_HTTPGET : CURLOPT_NOBODY, 1L);
    set(CURLOPT_XOAUTH2_BEARER, token);
    set(CURLOPT_RANGE, request.first_byte > 0 ? fmt::format("{}-", request.first_byte).c_str() : nullptr);
    set(CURLOPT_CONNECTTIMEOUT, static_cast<long>(request.patience));
    set(CURLOPT_LOW_SPEED_TIME, static_cast<long>(request.patience));
    receive_ = &receive;
    unwanted_ = request.first_byte;
    const CURLcode code = TREADLE_FUNCTION_OF(curl_, curl_easy_perform)(handle_.get());
    if (thrown_) std::rethrow_exception(std::exchange(thrown_, nullptr));
    if (code != CURLE_OK) {
      const char* cause = problem_[0] != 0 ? problem_.data() : TREADLE_FUNCTION_OF(curl_, curl_easy_strerror)(code);
      throw PassingError(fmt::format("the request to {} failed: {}", origin_of(url), cause));
    }
    const char* redirect = info<char*>(CURLINFO_REDIRECT_URL);
    return {info<long>(CURLINFO_RESPONSE_CODE), redirect != nullptr ? redirect : ""};
  }

  // Of the last reply. Empty if it has none.
  std::string header(const char* name) const {
    curl_header* found = nullptr;
    const CURLHcode code =
        TREADLE_FUNCTION_OF(curl_, curl_easy_header)(handle_.get(), name, 0, CURLH_HEADER, -1, &found);
    return code == CURLHE_OK ? found->value : "";
  }

  // The Hub describes a large file in the reply that redirects to its storage.
  bool describes_link() const { return !header("X-Linked-Size").empty(); }

 private:
  template <class T>
  void set(CURLoption option, T value) {
    require(set_option_(handle_.get(), option, value) == CURLE_OK, "libcurl refuses option {}",
            fmt::underlying(option));
  }

  template <class T>
  T info(CURLINFO what) const {
    T value{};
    get_info_(handle_.get(), what, &value);
    return value;
  }

  void pass_on(std::string_view bytes) {
    const long status = info<long>(CURLINFO_RESPONSE_CODE);
    if (status == kHttpOk) {
      const int64_t skipped = std::min(unwanted_, std::ssize(bytes));
      unwanted_ -= skipped;
      bytes.remove_prefix(skipped);
    }
    if (status == kHttpOk || status == kHttpPartial) (*receive_)(bytes);
  }

  // No exception may pass through libcurl.
  static size_t on_bytes(char* bytes, size_t /*one*/, size_t count, void* self) {
    auto& connection = *static_cast<Connection*>(self);
    try {
      connection.pass_on({bytes, count});
      return count;
    } catch (...) {
      connection.thrown_ = std::current_exception();
      return 0;
    }
  }

  SharedLibrary curl_{"curl", 4, "downloading"};
  decltype(&curl_easy_setopt) set_option_ = TREADLE_FUNCTION_OF(curl_, curl_easy_setopt);
  decltype(&curl_easy_getinfo) get_info_ = TREADLE_FUNCTION_OF(curl_, curl_easy_getinfo);
  std::array<char, CURL_ERROR_SIZE> problem_{};
  std::unique_ptr<CURL, void (*)(CURL*)> handle_{TREADLE_FUNCTION_OF(curl_, curl_easy_init)(),
                                                 TREADLE_FUNCTION_OF(curl_, curl_easy_cleanup)};
  const Receiver* receive_ = nullptr;
  int64_t unwanted_ = 0;  // Leading bytes to drop if the server ignores the range.
  std::exception_ptr thrown_;
};

HubClient::HubClient(HubSettings settings)
    : settings_(std::move(settings)), connection_(std::make_unique<Connection>(settings_)) {}

HubClient::~HubClient() = default;

void HubClient::get(const Request& request, const Receiver& receive) { follow(request, receive); }

Blob HubClient::describe(const Request& request) {
  follow(request, nullptr);
  const bool linked = connection_->describes_link();
  const std::string size = connection_->header(linked ? "X-Linked-Size" : "Content-Length");
  Blob blob{connection_->header(linked ? "X-Linked-ETag" : "ETag"), std::strtoll(size.c_str(), nullptr, 10)};
  if (blob.hash.starts_with("W/")) blob.hash.erase(0, 2);
  std::erase(blob.hash, '"');
  require(is_hash(blob.hash), "the server gives no checksum for it");
  require(!size.empty() && blob.size >= 0, "the server gives no size for it");
  return blob;
}

void HubClient::follow(const Request& request, const Receiver& receive) {
  constexpr int kMostRedirects = 10;
  std::string url = settings_.endpoint + escaped_path(request.path);
  for (int redirects = 0; redirects <= kMostRedirects; ++redirects) {
    const std::string_view origin = origin_of(url);
    const bool with_token = !settings_.token.empty() && origin == origin_of(settings_.endpoint);
    auto [status, redirect] = connection_->send(url, with_token ? settings_.token.c_str() : nullptr, request, receive);
    if (status == kHttpOk || status == kHttpPartial || (!receive && !redirect.empty() && connection_->describes_link()))
      return;
    if (redirect.empty()) fail_with_status(origin, status, !settings_.token.empty());
    require(redirect.starts_with("https://") || (redirect.starts_with("http://") && url.starts_with("http://")),
            "{} redirects to an address that is not HTTPS", origin);
    url = std::move(redirect);
  }
  fail("{} redirects more than {} times", settings_.endpoint, kMostRedirects);
}

}  // namespace treadle
