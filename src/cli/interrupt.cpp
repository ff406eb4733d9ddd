#include "cli/interrupt.h"

#include <atomic>
#include <csignal>
#include <initializer_list>

namespace treadle {
namespace {

std::atomic<int> noted_signal = 0;  // A handler can reach nothing but a global.

}  // namespace

void catch_interrupts() {
  struct sigaction action{};
  action.sa_handler = [](int number) { noted_signal = number; };
  action.sa_flags = static_cast<int>(SA_RESETHAND | SA_RESTART);
  for (const int number : {SIGINT, SIGTERM}) ::sigaction(number, &action, nullptr);
  struct sigaction before{};
  ::sigaction(SIGHUP, nullptr, &before);
  if (before.sa_handler != SIG_IGN) ::sigaction(SIGHUP, &action, nullptr);  // Or it was started with nohup.
}

void catch_every_ctrl_c() {
  struct sigaction action{};
  action.sa_handler = [](int number) { noted_signal = number; };
  action.sa_flags = SA_RESTART;
  ::sigaction(SIGINT, &action, nullptr);
}

void forget_interrupt() { noted_signal = 0; }

int interrupt_signal() { return noted_signal; }

}  // namespace treadle
