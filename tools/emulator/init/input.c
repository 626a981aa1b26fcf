#include "tools/emulator/init/input.h"

#include <fcntl.h>
#include <limits.h>
#include <string.h>
#include <sys/ioctl.h>
#include <unistd.h>

#include "tools/emulator/init/host.h"

/* The host's answer starts with a byte that is ENDED at the end of input. The input follows it. */
#define ENDED 'E'

static struct message message;
static uint32_t in_pipe;

int input_start(struct pollfd *ours)
{
	int ends[2];

	/* A pipe of one page is ready for more only when it is empty. */
	if (pipe2(ends, O_CLOEXEC) || fcntl(ends[1], F_SETPIPE_SZ, PIPE_BUF) < 0)
		give_up("make", "a pipe");
	*ours = (struct pollfd){ends[1], POLLOUT, 0};
	return ends[0];
}

static uint32_t unread(int pipe)
{
	uint32_t size = 0;

	ioctl(pipe, FIONREAD, &size);
	return MIN(size, in_pipe);
}

static void tell_what_was_read(int pipe)
{
	in_pipe -= unread(pipe);
	memcpy(message.data, &in_pipe, sizeof(in_pipe));
	ask(QUESTION_INPUT, &message, sizeof(in_pipe));
}

void input_relay(struct pollfd *ours)
{
	/* The command has made its pipe larger. */
	if (!(ours->revents & POLLERR) && unread(ours->fd)) {
		fcntl(ours->fd, F_SETPIPE_SZ, PIPE_BUF);
		return;
	}
	tell_what_was_read(ours->fd);
	in_pipe = message.size - 1;
	ours->events = in_pipe ? POLLOUT : 0;
	if (ours->revents & POLLERR || *message.data == ENDED ||
	    write(ours->fd, message.data + 1, in_pipe) < 0) {
		close(ours->fd);
		ours->fd = -1;
	}
}

void input_finish(const struct pollfd *ours)
{
	if (ours->fd >= 0)
		tell_what_was_read(ours->fd);
}
