// GET requests to the Hub.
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

class HubClient {
 public:
  struct Request {
    std::string path;  // Under the endpoint, and not yet escaped.
    std::string query;
    int64_t patience;  // In seconds.
    int64_t first_byte = 0;
  };
  using Receiver = std::function<void(std::string_view bytes)>;

  explicit HubClient(HubSettings settings);
  ~HubClient();

  // Passes on the body from `first_byte`, even where the server sends all of it. Redirects are followed, but never from
  // HTTPS to HTTP, and the token goes only to the endpoint's own scheme, host and port.
  void get(const Request& request, const Receiver& receive);

 private:
  class Connection;
  HubSettings settings_;
  std::unique_ptr<Connection> connection_;
};

}  // namespace treadle
