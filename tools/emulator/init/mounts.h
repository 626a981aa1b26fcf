/* The emulated Linux's file systems. */
#pragma once

#include "tools/emulator/init/hypercall.h"

/* Mounts /proc, /sys, /dev and the file systems below them. */
void mount_own_file_systems(void);
/*
 * Makes the host's files the root, with a layer in memory over them that takes every write.
 * Returns a descriptor of that layer's top directory.
 */
int mount_host_files(void);
/*
 * Opens a file whose writes go to the host's stream. A pipe would not do, as `perf record` writes
 * its data into one, nor would a socket, which cannot be opened again as /dev/stdout.
 */
int open_host_output(enum stream stream);
