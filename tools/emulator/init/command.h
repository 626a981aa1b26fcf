/* Runs the user's command, with its standard streams joined to the host's. */
#pragma once

#include "lib/types.h"

struct command {
	char **arguments;
	bool has_input;
	/* A user's command writes to files, not pipes, and is named if it runs out of time. */
	bool is_users;
};

/* Returns the command's exit status as a shell would give it. */
int run_command(const struct command *command);
