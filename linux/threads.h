/* One thread for each CPU that the process may use, pinned to it. The calling thread leads. */
#pragma once

/* Starts at most `most` threads, counting the caller. Returns NULL, or why none could start. */
const char *threads_start(unsigned most);

/* The CPUs that are online, whether or not we may use them. */
unsigned cpus_found(void);
