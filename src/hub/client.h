// Requests to the Hub.
#pragma once

#include <functional>
#include <memory>

#include "core/error.h"
#include "hub/settings.h"

namespace treadle {

// The connection broke, or the server is busy: trying again may help.
class PassingError : public Error {
 public:
  using Error::Error;
};

// A file's contents, as the server describes them.
struct Blob {
  std::string hash;
  int64_t size = 0;
};

// Redirects are followed, but never from HTTPS to HTTP. The token goes only to the endpoint's scheme, host and port.
class HubClient {
 public:
  struct Request {
    std::string path;  // Under the endpoint, and not yet escaped.
    int64_t patience;  // In seconds.
    int64_t first_byte = 0;
  };
  using Receiver = std::function<void(std::string_view bytes)>;

  explicit HubClient(HubSettings settings);
  ~HubClient();

  // Passes on the body from `first_byte`, even where the server sends all of it.
  void get(const Request& request, const Receiver& receive);
  Blob describe(const Request& request);

 private:
  class Connection;
  // Without a receiver, it asks for headers only.
  void follow(const Request& request, const Receiver& receive);

  HubSettings settings_;
  std::unique_ptr<Connection> connection_;
};

}  // namespace treadle
