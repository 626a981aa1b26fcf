/* What the trap path shares with the code around it. Checks use interrupts.h. */
#pragma once

#define TRAP_STUB_SIZE 16

#ifndef __ASSEMBLER__

#include "arch/x86/interrupts.h"

extern const char trap_stubs[];
void user_return(void);

/* Returns true to resume in ring 0 without an IRET. */
bool trap_dispatch(struct trap_frame *frame);

/* What to do, on any CPU, with an exception that nothing else takes. It must not return. */
void set_fatal_handler(trap_handler handler);

/* Writes a text such as "#GP(0x0) at rip 0x201234". */
void trap_describe(const struct trap_frame *frame, char *text, size_t size);

/* While on, interrupts that have no handler are acknowledged but not counted. */
void trap_excuse_strays(bool excuse);

/* These make the frame return from the innermost guarded_call(), if there is one. */
bool guard_catch(struct trap_frame *frame);
void guard_on_timer(struct trap_frame *frame);

#endif
