#include "tools/emulator/init/command.h"

#include <errno.h>
#include <fcntl.h>
#include <glob.h>
#include <signal.h>
#include <stdio.h>
#include <sys/signalfd.h>
#include <sys/wait.h>
#include <unistd.h>

#include "tools/emulator/init/host.h"
#include "tools/emulator/init/input.h"
#include "tools/emulator/init/mounts.h"

#define STANDARD_STREAMS 3
#define CHILDREN	 STANDARD_STREAMS
#define KILLED		 128
/* The host cannot wake us, so it is asked for input and for the time this often. */
#define POLL_MS 100

/* These are our end of each pipe, or -1 where there is none, and then the signalfd for SIGCHLD. */
static struct pollfd ends[STANDARD_STREAMS + 1] = {{.fd = -1}, {.fd = -1}, {.fd = -1}};
static struct message buffer;

/* Returns false once the pipe is empty. */
static bool relay_output(enum stream stream)
{
	ssize_t size = read(ends[stream].fd, buffer.data, sizeof(buffer.data));

	if (!size || (size > 0 && !host_write(stream, buffer.data, size))) {
		close(ends[stream].fd);
		ends[stream].fd = -1;
	}
	return size > 0;
}

static int open_pipe_to(enum stream stream)
{
	int pipe[2];

	if (pipe2(pipe, O_CLOEXEC))
		give_up("make", "a pipe");
	fcntl(pipe[0], F_SETFL, O_NONBLOCK);
	ends[stream] = (struct pollfd){pipe[0], POLLIN, 0};
	return pipe[1];
}

/* Only init may talk to the host, so the child reports a failure to init through a pipe. */
static NORETURN void become(char **arguments, const int *own_ends, int failures)
{
	sigset_t none;

	sigemptyset(&none);
	sigprocmask(SIG_SETMASK, &none, NULL);
	setsid();
	for (int stream = 0; stream < STANDARD_STREAMS; stream++)
		if (own_ends[stream] < 0 || dup2(own_ends[stream], stream) < 0)
			give_up("open", "a standard stream");
	execvp(arguments[0], arguments);
	_exit(write(failures, &errno, sizeof(errno)) > 0);
}

static pid_t start(const struct command *command)
{
	int own_ends[STANDARD_STREAMS], failures[2], failure;
	sigset_t signals;

	sigemptyset(&signals);
	sigaddset(&signals, SIGCHLD);
	ends[CHILDREN] = (struct pollfd){signalfd(-1, &signals, SFD_CLOEXEC), POLLIN, 0};
	if (ends[CHILDREN].fd < 0)
		give_up("use", "signalfd");
	own_ends[STDIN_FILENO] = command->has_input ? input_start(&ends[STDIN_FILENO])
						    : open("/dev/null", O_RDONLY | O_CLOEXEC);
	for (enum stream stream = STREAM_OUTPUT; stream <= STREAM_ERRORS; stream++)
		own_ends[stream] =
			command->is_users ? open_host_output(stream) : open_pipe_to(stream);
	report("started");

	pid_t child = pipe2(failures, O_CLOEXEC) ? -1 : fork();

	if (child < 0)
		give_up("start", command->arguments[0]);
	if (!child)
		become(command->arguments, own_ends, failures[1]);
	for (int stream = 0; stream < STANDARD_STREAMS; stream++)
		close(own_ends[stream]);
	close(failures[1]);
	if (read(failures[0], &failure, sizeof(failure)) > 0) {
		errno = failure;
		give_up("run", command->arguments[0]);
	}
	return child;
}

/* This reaps orphans too, as init must. */
static bool has_ended(pid_t command, int *status)
{
	pid_t ended;

	if (read(ends[CHILDREN].fd, buffer.data, sizeof(buffer.data)) < 0)
		return false;
	while ((ended = waitpid(-1, status, WNOHANG)) > 0)
		if (ended == command)
			return true;
	return false;
}

static void stop_if_time_is_up(void)
{
	glob_t found;

	ask(QUESTION_TIME_IS_UP, &buffer, 0);
	if (!buffer.size)
		return;
	if (glob("/proc/[0-9]*/stat", 0, NULL, &found))
		power_off();
	for (size_t i = 0; i < found.gl_pathc; i++) {
		int file = open(found.gl_pathv[i], O_RDONLY);
		ssize_t size = read(file, buffer.data, sizeof(buffer.data));

		if (size > 0)
			report("process %.*s", (int)size, buffer.data);
		close(file);
	}
	power_off();
}

int run_command(const struct command *command)
{
	pid_t child = start(command);
	struct pollfd *input = &ends[STDIN_FILENO];
	int status;

	do {
		bool awaits_input = input->fd >= 0 && !input->events;
		int timeout = awaits_input || command->is_users ? POLL_MS : -1;

		if (poll(ends, ARRAY_SIZE(ends), timeout) < 0 && errno != EINTR)
			give_up("wait for", command->arguments[0]);
		if (awaits_input || input->revents)
			input_relay(input);
		for (enum stream stream = STREAM_OUTPUT; stream <= STREAM_ERRORS; stream++)
			if (ends[stream].revents)
				relay_output(stream);
		if (command->is_users)
			stop_if_time_is_up();
	} while (!ends[CHILDREN].revents || !has_ended(child, &status));

	/* What the command left running could write for ever. */
	kill(-1, SIGKILL);
	input_finish(input);
	for (enum stream stream = STREAM_OUTPUT; stream <= STREAM_ERRORS; stream++)
		while (relay_output(stream))
			continue;
	return WIFEXITED(status) ? WEXITSTATUS(status) : KILLED + WTERMSIG(status);
}
