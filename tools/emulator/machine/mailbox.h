/* The emulator's side of the mailbox that it shares with its QEMU plugin. */
#pragma once

#include "tools/emulator/plugin/mailbox.h"

#define mailbox ((struct mailbox *)MAILBOX_ADDRESS)

/* Without the plugin there is no tally, and only the streams that I/O ports can carry. */
extern bool has_plugin;

void mailbox_start(void);
void mailbox_set_hooks(enum hooks hooks);
/* Makes the plugin tally the guest's blocks from now on, which slows the guest. */
void mailbox_start_tally(void);
/* Reads or writes a stream of the host, at one of QEMU's physical addresses. */
int64_t mailbox_transfer(enum request request, uint64_t stream, uint64_t address, uint64_t size);
