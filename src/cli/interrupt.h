#pragma once

namespace treadle {

// From now on the first Ctrl-C, SIGTERM or hang-up is only noted, and a second of the same kind ends the process.
void catch_interrupts();

// From now on every Ctrl-C is only noted, until forget_interrupt().
void catch_every_ctrl_c();
void forget_interrupt();

// The signal that was noted, or zero.
int interrupt_signal();

}  // namespace treadle
