#pragma once

/*
 * Sends the host what the command has written at or below `path`, which has no symbolic link in it.
 * `upper` is the layer in memory that mount_host_files() returned.
 */
void fetch(int upper, const char *path);
