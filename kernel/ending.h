/* How a run ends. */
#pragma once

#include "kernel/boot_info.h"

/* From here on, an exception that no guard takes is a bail_out() with the registers. */
void ending_init(const struct firmware_services *services);

/* If another CPU has called bail_out(), ends the run with its message. For the boot CPU only. */
void bail_out_if_asked(void);

/* Flushes the log, and does what end= says. */
NORETURN void end_run(void);
