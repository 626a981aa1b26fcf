/*
 * The command's standard input. The host sends a copy of what comes next, and consumes only what
 * the command has read, so the rest is still there for the host's next program.
 */
#pragma once

#include <poll.h>

/*
 * Returns the command's end of a pipe. `ours` is for poll(), and has no events while input is
 * awaited.
 */
int input_start(struct pollfd *ours);
/* Call this when poll() has found `ours` ready, and now and then while input is awaited. */
void input_relay(struct pollfd *ours);
void input_finish(const struct pollfd *ours);
