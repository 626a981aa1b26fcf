/* The two CPUs of a sequence take turns. The one that waits is halted. */
#pragma once

#include "lib/types.h"

/* Returns the boot CPU's partner, of another core type if possible, or 0 if it is alone. */
unsigned partner_cpu(void);

/* Both CPUs must call this before any function below. */
void turns_begin(void);
/* Wakes the other CPU. */
void turn_give(void);
/* Waits for this CPU's turn. Returns false once the boot CPU has called turns_end(). */
bool turn_await(void);
void turns_end(void);

/* The partner calls this to have the waiting boot CPU send it INIT and start it again. */
void turn_undergo_init(void);
