#include "harness/options.h"

#include "harness/linux_parameters.h"
#include "lib/format.h"
#include "lib/number.h"
#include "lib/settings.h"

#define MIN_PERIOD	 128
#define FIRST_UART_PORT	 0x100 /* Lower ports are the chipset's own devices. */
#define LAST_UART_PORT	 0xfff8
#define MAX_KEY_LENGTH	 48
#define MAX_WORD_LENGTH	 32
#define MAX_LABEL_LENGTH 256
#define MAX_ONLY_LENGTH	 2048
#define MAX_RAW_LENGTH	 (32 * KIB)
#define MAX_SETTINGS	 256
#define QUOTED_LENGTH	 64 /* A message quotes this much of a bad value. */

#define DISTURB_SECONDS	    120
#define MAX_DISTURB_SECONDS 3600

#define NAME_CHARACTERS "abcdefghijklmnopqrstuvwxyz0123456789_"

struct option {
	const char *name; /* A name that ends with a dot stands for a family of names. */
	/* `key` is what follows the name. A false result leaves the options as they were. */
	bool (*parse)(const char *key, char *value);
	const char *expects;
};

static const char *const efforts[] = {"quick", "normal", "thorough", NULL};
static const char *const endings[] = {"halt", "poweroff", "reboot", "exit", NULL};
static const char *const apic_choices[] = {"auto", "xapic", "x2apic", NULL};
static const char *const disturbances[] = {"none", "pause", "migrate", "reset", NULL};
static const char *const provocations[] = {"none", "nmis", NULL};
static const char *const serial_names[] = {"auto", "off", "com1", "com2", NULL};
static const unsigned serial_values[] = {SERIAL_AUTO, SERIAL_OFF, 0x3f8, 0x2f8};

static struct options current;
static struct setting in_force[MAX_SETTINGS];
static unsigned settings_in_force;
static char first_error[256];

static bool made_of(const char *text, const char *allowed, size_t longest)
{
	size_t length = 0;

	while (text[length] && strchr(allowed, text[length]))
		length++;
	return length && length <= longest && !text[length];
}

static char *lower(char *text)
{
	for (char *letter = text; *letter; letter++)
		*letter = to_lower(*letter);
	return text;
}

static bool choose(char *value, const char *const *names, unsigned *choice)
{
	for (unsigned i = 0; names[i]; i++) {
		if (strcmp(lower(value), names[i]) == 0) {
			*choice = i;
			return true;
		}
	}
	return false;
}

#define PARSER(name) static bool name(const char *key __attribute__((unused)), char *value)

PARSER(parse_period)
{
	return parse_number_within(value, MIN_PERIOD, MAX_PERIOD, &current.period);
}

static bool parse_globs(char *value, const char **globs)
{
	if (!made_of(lower(value), NAME_CHARACTERS "*?,", MAX_ONLY_LENGTH))
		return false;
	*globs = value;
	return true;
}

PARSER(parse_only)
{
	return parse_globs(value, &current.only);
}

PARSER(parse_skip)
{
	return parse_globs(value, &current.skip);
}

PARSER(parse_smp)
{
	uint64_t count;

	if (!parse_number_within(value, 1, UINT32_MAX, &count))
		return false;
	current.smp = (unsigned)count;
	return true;
}

PARSER(parse_serial)
{
	unsigned choice;
	uint64_t port;

	if (choose(value, serial_names, &choice))
		port = serial_values[choice];
	else if (!starts_with(value, "0x") ||
		 !parse_number_within(value, FIRST_UART_PORT, LAST_UART_PORT, &port))
		return false;
	current.serial = (unsigned)port;
	return true;
}

PARSER(parse_end)
{
	return choose(value, endings, &current.end);
}

PARSER(parse_effort)
{
	return choose(value, efforts, &current.effort);
}

PARSER(parse_apic)
{
	return choose(value, apic_choices, &current.apic);
}

PARSER(parse_disturb)
{
	return choose(value, disturbances, &current.disturb);
}

PARSER(parse_disturb_seconds)
{
	return parse_number_within(value, 1, MAX_DISTURB_SECONDS, &current.disturb_seconds);
}

PARSER(parse_provoke)
{
	return choose(value, provocations, &current.provokes_nmis);
}

PARSER(parse_platform)
{
	if (!made_of(lower(value), NAME_CHARACTERS "-.", MAX_WORD_LENGTH))
		return false;
	current.platform = value;
	return true;
}

static bool percent_decode(const char *text, char decoded[MAX_LABEL_LENGTH + 1])
{
	size_t length = 0;

	for (; *text && length < MAX_LABEL_LENGTH; text++) {
		unsigned code = (uint8_t)*text;

		if (code == '%') {
			if (digit_value(text[1]) >= 16 || digit_value(text[2]) >= 16)
				return false;
			code = digit_value(text[1]) * 16 + digit_value(text[2]);
			text += 2;
		}
		decoded[length++] = is_printable((int)code) ? (char)code : '?';
	}
	decoded[length] = '\0';
	return !*text;
}

PARSER(parse_host_label)
{
	static char labels[MAX_HOST_LABELS][MAX_LABEL_LENGTH + 1];
	char decoded[MAX_LABEL_LENGTH + 1];
	unsigned slot = 0;

	while (slot < current.host_count && strcmp(current.host[slot].key, key) != 0)
		slot++;
	if (slot == MAX_HOST_LABELS || !percent_decode(value, decoded))
		return false;
	memcpy(labels[slot], decoded, strlen(decoded) + 1);
	current.host[slot] = (struct host_label){key, labels[slot]};
	current.host_count = MAX(current.host_count, slot + 1);
	return true;
}

PARSER(parse_raw)
{
	return strlen(value) <= MAX_RAW_LENGTH;
}

static const struct option known_options[] = {
	{"period", parse_period, "a number from 128 to 2000000000, in digits alone"},
	{"only", parse_only, "names of checks, with * and ?, between commas"},
	{"skip", parse_skip, "names of checks, with * and ?, between commas"},
	{"smp", parse_smp, "a number of CPUs, 1 or more"},
	{"serial", parse_serial, "auto, off, com1, com2, or a port from 0x100 to 0xfff8"},
	{"end", parse_end, "halt, poweroff, reboot or exit"},
	{"effort", parse_effort, "quick, normal or thorough"},
	{"apic", parse_apic, "auto, xapic or x2apic"},
	{"disturb", parse_disturb, "none, pause, migrate or reset"},
	{"disturb_seconds", parse_disturb_seconds, "a number from 1 to 3600"},
	{"provoke", parse_provoke, "none or nmis"},
	{"platform", parse_platform, "one word of up to 32 letters, digits and _-."},
	{"host.", parse_host_label, "up to 256 percent-encoded characters, in up to 32 labels"},
	{"measure.", parse_raw, "at most 32 KiB"},
	{"steps.", parse_raw, "at most 32 KiB"},
};

static bool is_family(const struct option *option)
{
	return strchr(option->name, '.') != NULL;
}

static const struct option *find_option(const char *key)
{
	for (size_t i = 0; i < ARRAY_SIZE(known_options); i++) {
		const struct option *option = &known_options[i];

		if (!starts_with(key, option->name))
			continue;
		const char *rest = key + strlen(option->name);

		if (is_family(option) ? made_of(rest, NAME_CHARACTERS ".", MAX_KEY_LENGTH) : !*rest)
			return option;
	}
	return NULL;
}

static struct setting *find_setting(const char *key)
{
	for (unsigned i = 0; i < settings_in_force; i++)
		if (strcmp(in_force[i].key, key) == 0)
			return &in_force[i];
	return NULL;
}

/* Returns NULL, or what is wrong with the setting. */
static const char *apply(const struct setting *setting)
{
	static char advice[160];
	const struct option *option = find_option(setting->key);
	struct setting *earlier = find_setting(setting->key);

	if (strchr(setting->key, SETTINGS_FOREIGN) ||
	    (setting->value && strchr(setting->value, SETTINGS_FOREIGN)))
		return "it has a character that is not plain ASCII";
	if (!option) {
		size_t used = format(advice, sizeof(advice),
				     "unknown; options are KEY=VALUE, KEY one of");

		for (size_t i = 0; i < ARRAY_SIZE(known_options); i++)
			if (!is_family(&known_options[i]))
				used += format(advice + used, sizeof(advice) - used, " %s",
					       known_options[i].name);
		return advice;
	}
	if (!earlier && settings_in_force == MAX_SETTINGS)
		return "there are more than 256 options";
	if (!setting->value ||
	    !option->parse(setting->key + strlen(option->name), setting->value)) {
		format(advice, sizeof(advice), "expected %s%s", setting->value ? "" : "= and ",
		       option->expects);
		return advice;
	}
	*(earlier ? earlier : &in_force[settings_in_force++]) = *setting;
	return NULL;
}

static void complain(const struct setting *setting, const char *file_name, const char *problem)
{
	char place[48] = "";

	if (file_name)
		format(place, sizeof(place), " in %s, line %u", file_name, setting->line);
	format(first_error, sizeof(first_error), "bad option %.*s%s%.*s%s: %s", QUOTED_LENGTH,
	       setting->key, setting->value ? "=" : "", QUOTED_LENGTH,
	       setting->value ? setting->value : "", place, problem);
	for (char *foreign; (foreign = strchr(first_error, SETTINGS_FOREIGN));)
		*foreign = '?';
}

static bool is_meant_for_linux(const char *key)
{
	for (size_t i = 0; strchr(key, '.') && i < ARRAY_SIZE(known_options); i++)
		if (is_family(&known_options[i]) && is_slip_for(key, known_options[i].name))
			return false;
	return is_linux_parameter(key);
}

static void read_settings(struct bytes source, const char *file_name, char *storage)
{
	struct settings_reader reader = settings_open(source, storage);

	for (struct setting setting; settings_next(&reader, &setting);) {
		if (!file_name && is_meant_for_linux(setting.key))
			continue;
		const char *problem = apply(&setting);

		if (problem && !*first_error)
			complain(&setting, file_name, problem);
	}
}

static const char *text_in_force(void)
{
	static char text[3 * MAX_ONLY_LENGTH];
	size_t used = 0;

	text[0] = '\0';
	for (unsigned i = 0; i < settings_in_force; i++)
		if (!is_family(find_option(in_force[i].key)))
			used += format(text + used, sizeof(text) - used, "%s%s=%s", used ? " " : "",
				       in_force[i].key, in_force[i].value);
	return text;
}

const char *options_parse(const void *file, size_t file_bytes, const void *command_line,
			  size_t command_line_bytes)
{
	static char storage[2 * (OPTIONS_MAX_BYTES + 1)];

	current = (struct options){
		.effort = EFFORT_NORMAL, .disturb_seconds = DISTURB_SECONDS, .platform = "unknown"};
	settings_in_force = 0;
	first_error[0] = '\0';
	if (file_bytes + command_line_bytes > OPTIONS_MAX_BYTES) {
		format(first_error, sizeof(first_error),
		       "the options in pmuprobe.cfg and on the command line exceed 64 KiB");
		file_bytes = 0;
		if (command_line_bytes > OPTIONS_MAX_BYTES)
			command_line_bytes = 0;
	}
	read_settings((struct bytes){file, file_bytes}, "pmuprobe.cfg", storage);
	read_settings((struct bytes){command_line, command_line_bytes}, NULL,
		      storage + 2 * file_bytes + 1);
	current.text = text_in_force();
	return *first_error ? first_error : NULL;
}

const struct options *options(void)
{
	return &current;
}

const char *option_text(const char *key)
{
	const struct setting *setting = find_setting(key);

	return setting ? setting->value : NULL;
}

const char *option_key(unsigned index)
{
	return index < settings_in_force ? in_force[index].key : NULL;
}

const char *effort_name(enum effort effort)
{
	return efforts[effort];
}

const char *disturbance_name(enum disturbance kind)
{
	return disturbances[kind];
}
