/* Intel's 82C54 data sheet. */
#include "tools/emulator/chips/pit.h"

#define PIT_CHANNELS  3
#define LONGEST_COUNT 0x10000

#define CONTROL_CHANNEL BITS(7, 6)
#define CONTROL_BYTES	BITS(5, 4)
#define CONTROL_MODE	BITS(3, 1)
#define CONTROL_KEPT	BITS(5, 0)
#define LOW_BYTE	BIT(4)
#define HIGH_BYTE	BIT(5)
#define READ_NO_STATUS	BIT(4)
#define READ_NO_COUNT	BIT(5)
#define STATUS_NO_COUNT BIT(6)
#define STATUS_OUTPUT	BIT(7)

#define NMI_STATUS_GATE	    BIT(0)
#define NMI_STATUS_WRITABLE BITS(3, 0)
#define NMI_STATUS_REFRESH  BIT(4)
#define NMI_STATUS_OUTPUT   BIT(5)
#define REFRESH_TICKS	    18

enum pit_mode {
	TERMINAL_COUNT,
	ONE_SHOT,
	RATE,
	SQUARE_WAVE,
	SOFTWARE_STROBE,
	HARDWARE_STROBE,
};

/* A BIOS leaves channel 0 running at 18.2 Hz. */
static struct channel {
	uint8_t control, low_byte, status;
	bool is_loaded, runs, gate_is_low;
	bool reads_high, writes_high, has_latch, has_status;
	uint16_t latch;
	uint64_t reload;
	/* The channel last began to run at `start`, with `counted` ticks behind it. */
	uint64_t start, counted;
} channels[PIT_CHANNELS] = {
	{LOW_BYTE | HIGH_BYTE | SQUARE_WAVE << 1, .is_loaded = true, .runs = true,
	 .reload = LONGEST_COUNT},
	{LOW_BYTE | RATE << 1, .is_loaded = true, .runs = true, .reload = REFRESH_TICKS},
	{LOW_BYTE | HIGH_BYTE | SQUARE_WAVE << 1, .gate_is_low = true, .reload = LONGEST_COUNT},
};

static uint8_t nmi_status;

/* Modes 6 and 7 are other names for 2 and 3. */
static enum pit_mode mode_of(const struct channel *channel)
{
	unsigned mode = field(channel->control, CONTROL_MODE);

	return mode > HARDWARE_STROBE ? mode - 4 : mode;
}

static bool repeats(const struct channel *channel)
{
	return mode_of(channel) == RATE || mode_of(channel) == SQUARE_WAVE;
}

static bool gate_triggers(const struct channel *channel)
{
	return mode_of(channel) == ONE_SHOT || mode_of(channel) == HARDWARE_STROBE;
}

/* `start` can be after `now`: another CPU, whose clock is ahead, may have started the channel. */
static uint64_t elapsed(const struct channel *channel, uint64_t now)
{
	uint64_t ticks =
		channel->counted + (channel->runs ? most(now, channel->start) - channel->start : 0);

	return repeats(channel) ? ticks % channel->reload : ticks;
}

static uint16_t count_of(const struct channel *channel, uint64_t now)
{
	uint64_t ticks = elapsed(channel, now);

	return channel->reload -
	       (mode_of(channel) == SQUARE_WAVE ? 2 * ticks % channel->reload : ticks);
}

/* The output is low from tick `fall` up to tick `rise`. */
static struct pulse {
	uint64_t fall, rise;
} pulse_of(const struct channel *channel)
{
	uint64_t reload = channel->reload;

	switch (mode_of(channel)) {
	case TERMINAL_COUNT:
	case ONE_SHOT:
		return (struct pulse){0, reload};
	case RATE:
		return (struct pulse){reload - 1, reload};
	case SQUARE_WAVE:
		return (struct pulse){(reload + 1) / 2, reload};
	default:
		return (struct pulse){reload, reload + 1};
	}
}

static bool output_of(const struct channel *channel, uint64_t now)
{
	struct pulse pulse = pulse_of(channel);
	uint64_t ticks = elapsed(channel, now);

	if (!channel->runs && mode_of(channel) != TERMINAL_COUNT)
		return true;
	return ticks < pulse.fall || ticks >= pulse.rise;
}

static uint64_t time_of(const struct channel *channel, uint64_t tick, uint64_t now)
{
	uint64_t ticks = elapsed(channel, now);

	return channel->runs && tick > ticks ? most(now, channel->start) + tick - ticks : NEVER;
}

uint64_t pit_next_interrupt(uint64_t now)
{
	return time_of(channels, pulse_of(channels).rise, now);
}

uint64_t pit_next_status(uint64_t now)
{
	const struct channel *channel = &channels[2];
	struct pulse pulse = pulse_of(channel);

	return least(time_of(channel, pulse.fall, now), time_of(channel, pulse.rise, now));
}

static void latch_count(struct channel *channel, uint64_t now)
{
	if (!channel->has_latch)
		channel->latch = count_of(channel, now);
	channel->has_latch = true;
}

static void read_back(uint8_t command, uint64_t now)
{
	for (struct channel *channel = channels; channel < channels + PIT_CHANNELS; channel++) {
		if (!(command & BIT(channel - channels + 1)))
			continue;
		if (!(command & READ_NO_COUNT))
			latch_count(channel, now);
		if ((command & READ_NO_STATUS) || channel->has_status)
			continue;
		channel->has_status = true;
		channel->status = channel->control | (channel->is_loaded ? 0 : STATUS_NO_COUNT) |
				  (output_of(channel, now) ? STATUS_OUTPUT : 0);
	}
}

static void write_control(uint8_t value, uint64_t now)
{
	struct channel *channel = &channels[field(value, CONTROL_CHANNEL)];

	if (channel == channels + PIT_CHANNELS)
		read_back(value, now);
	else if (!(value & CONTROL_BYTES))
		latch_count(channel, now);
	else
		*channel = (struct channel){.control = value & CONTROL_KEPT,
					    .gate_is_low = channel->gate_is_low,
					    .reload = channel->reload};
}

static void write_count(struct channel *channel, uint8_t value, uint64_t now)
{
	bool has_both = (channel->control & CONTROL_BYTES) == CONTROL_BYTES;

	channel->writes_high = has_both && !channel->writes_high;
	if (channel->writes_high) {
		channel->low_byte = value;
		return;
	}

	uint16_t count = channel->control & HIGH_BYTE ? value << 8 | channel->low_byte : value;

	channel->reload = count ? count : LONGEST_COUNT;
	channel->is_loaded = true;
	channel->runs = !channel->gate_is_low && !gate_triggers(channel);
	channel->start = now;
	channel->counted = 0;
}

static void set_gate(struct channel *channel, bool is_high, uint64_t now)
{
	if (is_high != channel->gate_is_low)
		return;
	channel->gate_is_low = !is_high;
	if (!is_high && gate_triggers(channel))
		return;
	channel->counted =
		is_high && (repeats(channel) || gate_triggers(channel)) ? 0 : elapsed(channel, now);
	channel->start = now;
	channel->runs = is_high && channel->is_loaded;
}

void pit_write(uint16_t port, uint8_t value, uint64_t now)
{
	if (port == PORT_NMI_STATUS) {
		nmi_status = value & NMI_STATUS_WRITABLE;
		set_gate(&channels[2], value & NMI_STATUS_GATE, now);
	} else if (port == PORT_PIT_CONTROL) {
		write_control(value, now);
	} else {
		write_count(&channels[port - PORT_PIT], value, now);
	}
}

static uint8_t read_channel(struct channel *channel, uint64_t now)
{
	bool has_both = (channel->control & CONTROL_BYTES) == CONTROL_BYTES;
	bool is_high = has_both ? channel->reads_high : channel->control & HIGH_BYTE;
	uint16_t count = channel->has_latch ? channel->latch : count_of(channel, now);

	if (channel->has_status) {
		channel->has_status = false;
		return channel->status;
	}
	channel->reads_high = has_both && !is_high;
	channel->has_latch &= channel->reads_high;
	return is_high ? count >> 8 : count;
}

uint8_t pit_read(uint16_t port, uint64_t now)
{
	if (port == PORT_NMI_STATUS)
		return nmi_status | (now / REFRESH_TICKS % 2 ? NMI_STATUS_REFRESH : 0) |
		       (output_of(&channels[2], now) ? NMI_STATUS_OUTPUT : 0);
	return port == PORT_PIT_CONTROL ? UINT8_MAX : read_channel(&channels[port - PORT_PIT], now);
}
