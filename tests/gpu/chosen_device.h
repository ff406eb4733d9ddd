// These tests need a driver, so tests/e2e/test_gpus.py runs them on each one, and names it in TREADLE_TEST_DEVICE.
#pragma once

#include <gtest/gtest.h>

#include "core/environment.h"

namespace treadle::test {

inline std::string chosen_device() { return text_variable({"TREADLE_TEST_DEVICE"}); }

#define SKIP_UNLESS_DEVICE(prefix) \
  if (chosen_device().empty() || !chosen_device().starts_with(prefix)) GTEST_SKIP() << "see tests/gpu/chosen_device.h"

}  // namespace treadle::test
