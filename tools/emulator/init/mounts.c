#include "tools/emulator/init/mounts.h"

#include <errno.h>
#include <fcntl.h>
#include <linux/fuse.h>
#include <pthread.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/mount.h>
#include <sys/stat.h>
#include <sys/xattr.h>
#include <unistd.h>

#include "tools/emulator/init/host.h"

#define LOWER  "/lower"
#define MEMORY "/memory"
#define UPPER  MEMORY "/upper"
#define WORK   MEMORY "/work"
#define ROOT   "/new-root"
/*
 * With redirect_dir the host's directories can be renamed, and with index its hard links stay one
 * file. With xino, stat() and /proc/PID/maps would give different inodes, which upsets rr.
 */
#define LAYERS \
	"lowerdir=" LOWER ",upperdir=" UPPER ",workdir=" WORK ",redirect_dir=on,index=on,xino=off"

struct connection {
	int device;
	enum question question;
	struct message message;
};

static NORETURN void lack(const char *option)
{
	report("lacks %s", option);
	power_off();
}

static NORETURN void give_up_on(const char *type, const char *option)
{
	if (errno != ENODEV && errno != ENOENT)
		give_up("mount", type);
	lack(option);
}

static void mount_new(const char *type, const char *path, unsigned long flags, const char *options,
		      const char *needed_option)
{
	mkdir(path, ACCESSPERMS);
	if (mount(type, path, type, flags, options) && needed_option)
		give_up_on(type, needed_option);
}

void mount_own_file_systems(void)
{
	static const char *const mounts[][3] = {
		{"proc", "/proc", "CONFIG_PROC_FS"},	 {"sysfs", "/sys", "CONFIG_SYSFS"},
		{"devtmpfs", "/dev", "CONFIG_DEVTMPFS"}, {"devpts", "/dev/pts"},
		{"debugfs", "/sys/kernel/debug"},	 {"tracefs", "/sys/kernel/tracing"},
		{"cgroup2", "/sys/fs/cgroup"},
	};
	static const char *const links[][2] = {{"/proc/self/fd", "/dev/fd"},
					       {"fd/0", "/dev/stdin"},
					       {"fd/1", "/dev/stdout"},
					       {"fd/2", "/dev/stderr"}};

	for (unsigned i = 0; i < ARRAY_SIZE(mounts); i++)
		mount_new(mounts[i][0], mounts[i][1], 0, NULL, mounts[i][2]);
	mkdir("/dev/shm", ACCESSPERMS);
	for (unsigned i = 0; i < ARRAY_SIZE(links); i++)
		if (symlink(links[i][0], links[i][1]))
			give_up("make", links[i][1]);
}

/* This runs as a thread of init, which no signal from the command can end. */
static void *relay(void *argument)
{
	struct connection *connection = argument;
	struct message *message = &connection->message;
	const struct fuse_in_header *request = (const void *)message->data;
	const struct fuse_out_header *reply = (const void *)message->data;

	for (;;) {
		ssize_t size = read(connection->device, message->data, sizeof(message->data));

		if (size < 0 && errno == ENODEV)
			return NULL;
		if (size <= 0)
			continue;

		pid_t asker = (pid_t)request->pid;

		ask(connection->question, message, size);
		if (!message->size)
			continue;
		if (reply->error == -EPIPE && asker > 0)
			kill(asker, SIGPIPE);
		/* ENOENT is for a request whose program has been killed meanwhile. */
		if (write(connection->device, reply, message->size) < 0 && errno != ENOENT)
			give_up("answer", "FUSE");
	}
}

static void mount_fuse(const char *path, mode_t type, unsigned long flags, enum question question)
{
	static struct connection connections[QUESTION_FUSE_ERRORS - QUESTION_FUSE_FILES + 1];
	struct connection *connection = &connections[question - QUESTION_FUSE_FILES];
	char options[128];
	pthread_t thread;

	connection->question = question;
	connection->device = open("/dev/fuse", O_RDWR | O_CLOEXEC);
	if (connection->device < 0)
		give_up_on("fuse", "CONFIG_FUSE_FS");
	snprintf(options, sizeof(options),
		 "fd=%d,rootmode=%o,user_id=0,group_id=0,allow_other,default_permissions",
		 connection->device, type);
	mount_new("fuse", path, flags, options, "CONFIG_FUSE_FS");
	errno = pthread_create(&thread, NULL, relay, connection);
	if (errno)
		give_up("serve", path);
}

static void remount(const char *from, const char *to, unsigned long how)
{
	if (mount(from, to, NULL, how, NULL))
		give_up("mount", from);
}

int mount_host_files(void)
{
	mount_fuse(LOWER, S_IFDIR, MS_RDONLY, QUESTION_FUSE_FILES);
	mount_new("tmpfs", MEMORY, 0, "size=80%,nr_inodes=0", "CONFIG_TMPFS");
	mkdir(UPPER, ACCESSPERMS);
	mkdir(WORK, ACCESSPERMS);
	/* Without extended attributes overlayfs would mount, but fail to remove a directory. */
	if (setxattr(MEMORY, "trusted.pmuprobe", "", 0, 0))
		lack("CONFIG_TMPFS_XATTR");
	mount_new("overlay", ROOT, 0, LAYERS, "CONFIG_OVERLAY_FS");

	int upper = open(UPPER, O_RDONLY | O_DIRECTORY | O_CLOEXEC);

	/* Unlike the rest of /dev, /dev/shm holds the user's files. */
	remount(ROOT "/dev/shm", "/dev/shm", MS_BIND);
	remount("/proc", ROOT "/proc", MS_MOVE);
	remount("/sys", ROOT "/sys", MS_MOVE);
	remount("/dev", ROOT "/dev", MS_MOVE);
	if (upper < 0 || chdir(ROOT) || mount(".", "/", NULL, MS_MOVE, NULL) || chroot("."))
		give_up("enter", "the host's files");
	return upper;
}

int open_host_output(enum stream stream)
{
	const char *path = stream == STREAM_OUTPUT ? "/dev/host-output" : "/dev/host-errors";

	mknod(path, S_IFREG, 0);
	mount_fuse(path, S_IFREG, 0,
		   stream == STREAM_OUTPUT ? QUESTION_FUSE_OUTPUT : QUESTION_FUSE_ERRORS);

	int output = open(path, O_WRONLY | O_CLOEXEC);

	if (output < 0)
		give_up("open", path);
	return output;
}
