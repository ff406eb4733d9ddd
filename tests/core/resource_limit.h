#pragma once

#include <gtest/gtest.h>
#include <sys/resource.h>

#include <csignal>

namespace treadle::test {

// Lowers one of the process's limits while it lives. Passing RLIMIT_FSIZE then fails a write as a full disk does.
class ResourceLimit {
 public:
  using Resource = decltype(RLIMIT_FSIZE);

  ResourceLimit(Resource resource, rlim_t limit) : resource_(resource), handler_(std::signal(SIGXFSZ, SIG_IGN)) {
    ::getrlimit(resource_, &before_);
    const rlimit lowered = {limit, before_.rlim_max};
    EXPECT_EQ(::setrlimit(resource_, &lowered), 0);
  }
  ~ResourceLimit() {
    ::setrlimit(resource_, &before_);
    std::signal(SIGXFSZ, handler_);
  }
  ResourceLimit(const ResourceLimit&) = delete;
  ResourceLimit& operator=(const ResourceLimit&) = delete;

 private:
  Resource resource_;
  void (*handler_)(int);
  rlimit before_{};
};

}  // namespace treadle::test
