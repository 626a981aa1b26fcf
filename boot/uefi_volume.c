#include "boot/uefi_volume.h"

#include "harness/options.h"
#include "lib/format.h"
#include "lib/number.h"

/* Every FAT driver can create these short names. `pmuprobe capture` takes the highest number. */
#define LOG_NAME_FORMAT	 "PMU-%04u.LOG"
#define LOG_NAME_PATTERN "pmu-####.log"
#define LAST_LOG_NUMBER	 9999

#define MAX_FOLDER_ENTRIES 65536

static struct efi_file *root, *log_file;

static const char *explain(efi_status status)
{
	static char other[sizeof("firmware error 0x8000000000000000")];

	switch (status) {
	case EFI_SUCCESS:
		return NULL;
	case EFI_WRITE_PROTECTED:
		return "the boot volume is read-only";
	case EFI_VOLUME_FULL:
		return "the boot volume is full";
	case EFI_VOLUME_CORRUPTED:
		return "the boot volume is corrupt";
	case EFI_NO_MEDIA:
	case EFI_DEVICE_ERROR:
		return "the boot device failed or was removed";
	default:
		format(other, sizeof(other), "firmware error 0x%lx", status);
		return other;
	}
}

void volume_open(const struct efi_boot_services *services, efi_handle device)
{
	struct efi_file_system *system;

	if (services->handle_protocol(device, &EFI_FILE_SYSTEM_GUID, &system) != EFI_SUCCESS ||
	    system->open_volume(system, &root) != EFI_SUCCESS)
		root = NULL;
}

const char *volume_read_config(struct bytes *contents)
{
	/* One byte past the limit is enough for the parser to refuse it. */
	static char buffer[OPTIONS_MAX_BYTES + 1];
	size_t size = sizeof(buffer);
	struct efi_file *file;

	if (!root)
		return NULL;
	efi_status status = root->open(root, &file, u"pmuprobe.cfg", EFI_FILE_READ, 0);

	if (status != EFI_SUCCESS)
		return status == EFI_NOT_FOUND ? NULL : explain(status);
	status = file->read(file, &size, buffer);
	file->close(file);
	if (status == EFI_SUCCESS)
		*contents = (struct bytes){buffer, size};
	return explain(status);
}

/* Returns 0 for a name that is not a log's. */
static unsigned log_number(const uint16_t *name)
{
	unsigned number = 0;

	for (size_t i = 0; i < sizeof(LOG_NAME_PATTERN); i++) {
		char letter = to_lower((char)MIN(name[i], INT8_MAX));

		if (LOG_NAME_PATTERN[i] == '#' && digit_value(letter) < 10)
			number = number * 10 + digit_value(letter);
		else if (LOG_NAME_PATTERN[i] != letter)
			return 0;
	}
	return number;
}

static efi_status find_highest_log(unsigned *highest)
{
	static struct efi_file_info entry;

	for (unsigned i = 0; i < MAX_FOLDER_ENTRIES; i++) {
		size_t size = sizeof(entry);
		efi_status status = root->read(root, &size, &entry);

		if (status != EFI_SUCCESS || !size)
			return status;
		*highest = MAX(*highest, log_number(entry.name));
	}
	return EFI_VOLUME_CORRUPTED;
}

const char *volume_create_log(char *name, size_t size)
{
	uint16_t wide_name[sizeof(LOG_NAME_PATTERN)] = {0};
	unsigned highest = 0;

	if (!root)
		return "the kernel was not loaded from a volume";
	efi_status status = find_highest_log(&highest);

	if (status != EFI_SUCCESS)
		return explain(status);
	if (highest == LAST_LOG_NUMBER)
		return "the log numbers are used up; delete the old logs";
	size_t length = format(name, size, LOG_NAME_FORMAT, highest + 1);

	for (size_t i = 0; i < length; i++)
		wide_name[i] = (uint8_t)name[i];
	status = root->open(root, &log_file, wide_name,
			    EFI_FILE_CREATE | EFI_FILE_READ | EFI_FILE_WRITE, 0);
	return explain(status == EFI_SUCCESS ? log_file->flush(log_file) : status);
}

const char *volume_append_log(const char *text, size_t length)
{
	efi_status status = log_file->write(log_file, &length, text);
	efi_status flushed = log_file->flush(log_file);

	return explain(status == EFI_SUCCESS ? flushed : status);
}
