/* Motorola's MC146818A data sheet. */
#include "tools/emulator/chips/rtc.h"

enum rtc_register {
	SECONDS,
	SECONDS_ALARM,
	MINUTES,
	MINUTES_ALARM,
	HOURS,
	HOURS_ALARM,
	WEEKDAY,
	DAY,
	MONTH,
	YEAR,
	REGISTER_A,
	REGISTER_B,
	REGISTER_C,
	REGISTER_D,
	CENTURY = 0x32,
	RTC_REGISTERS = 0x80,
};

#define A_RATE	   BITS(3, 0)
#define A_UPDATING BIT(7)
#define A_AT_BOOT  0x26 /* The divider runs, and the periodic rate is 1,024 Hz. */
#define B_24_HOURS BIT(1)
#define B_BINARY   BIT(2)
#define B_SET	   BIT(7)
/* These three are enables in register B, and flags in register C. */
#define RTC_UPDATED   BIT(4)
#define RTC_ALARM     BIT(5)
#define RTC_PERIODIC  BIT(6)
#define C_INTERRUPTS  BIT(7)
#define D_HAS_BATTERY BIT(7)
#define AFTERNOON     BIT(7)
#define ANY_TIME      BITS(7, 6)
#define WARNING_TICKS 8 /* A_UPDATING is set for these 244 microseconds before each second. */

/* The date and time are kept in binary, with 24 hours. */
static uint8_t cmos[RTC_REGISTERS] = {
	[HOURS] = 12,
	[WEEKDAY] = 2,
	[DAY] = 1,
	[MONTH] = 1,
	[YEAR] = 24,
	[REGISTER_A] = A_AT_BOOT,
	[REGISTER_B] = B_24_HOURS,
	[REGISTER_D] = D_HAS_BATTERY,
	[CENTURY] = 20,
};
static uint8_t selected;
static uint64_t rtc_now;

static bool is_time(unsigned reg)
{
	return reg == SECONDS || reg == MINUTES || reg == HOURS || reg == CENTURY ||
	       (reg >= WEEKDAY && reg <= YEAR);
}

static uint8_t encoded(unsigned reg)
{
	bool in_halves = reg == HOURS && !(cmos[REGISTER_B] & B_24_HOURS);
	unsigned value = in_halves ? (cmos[reg] + 11) % 12 + 1 : cmos[reg];

	return (cmos[REGISTER_B] & B_BINARY ? value : value / 10 * 16 + value % 10) |
	       (in_halves && cmos[reg] >= 12 ? AFTERNOON : 0);
}

static uint8_t decoded(unsigned reg, uint8_t byte)
{
	bool in_halves = reg == HOURS && !(cmos[REGISTER_B] & B_24_HOURS);
	unsigned digits = in_halves ? byte & ~AFTERNOON : byte;
	unsigned value = cmos[REGISTER_B] & B_BINARY ? digits : digits / 16 * 10 + digits % 16;

	return in_halves ? value % 12 + (byte & AFTERNOON ? 12 : 0) : value;
}

/* Returns whether the register wrapped. */
static bool count_up(unsigned reg, unsigned first, unsigned last)
{
	bool wraps = cmos[reg] >= last;

	cmos[reg] = wraps ? first : cmos[reg] + 1U;
	return wraps;
}

static unsigned days_in_month(void)
{
	static const uint8_t days[] = {31, 28, 31, 30, 31, 30, 31, 31, 30, 31, 30, 31};

	return days[(cmos[MONTH] + 11) % 12] + (cmos[MONTH] == 2 && cmos[YEAR] % 4 == 0);
}

static bool alarm_matches(unsigned reg)
{
	return (cmos[reg + 1] & ANY_TIME) == ANY_TIME || cmos[reg + 1] == encoded(reg);
}

static void pass_second(void)
{
	if (count_up(SECONDS, 0, 59) && count_up(MINUTES, 0, 59) && count_up(HOURS, 0, 23)) {
		count_up(WEEKDAY, 1, 7);
		if (count_up(DAY, 1, days_in_month()) && count_up(MONTH, 1, 12))
			count_up(YEAR, 0, 99);
	}
	cmos[REGISTER_C] |= RTC_UPDATED;
	if (alarm_matches(SECONDS) && alarm_matches(MINUTES) && alarm_matches(HOURS))
		cmos[REGISTER_C] |= RTC_ALARM;
}

static uint64_t next_multiple(uint64_t ticks)
{
	return (rtc_now / ticks + 1) * ticks;
}

/* Rates 1 and 2 are other names for 8 and 9. */
static uint64_t next_period(void)
{
	unsigned rate = field(cmos[REGISTER_A], A_RATE);

	return rate ? next_multiple(BIT(rate < 3 ? rate + 6 : rate - 1)) : NEVER;
}

static uint64_t next_second(void)
{
	return cmos[REGISTER_B] & B_SET ? NEVER : next_multiple(RTC_HZ);
}

void rtc_advance(uint64_t now)
{
	if (next_period() <= now)
		cmos[REGISTER_C] |= RTC_PERIODIC;
	for (uint64_t second = next_second(); second <= now; second += RTC_HZ)
		pass_second();
	rtc_now = most(rtc_now, now);
}

bool rtc_interrupts(void)
{
	return cmos[REGISTER_B] & cmos[REGISTER_C] & (RTC_UPDATED | RTC_ALARM | RTC_PERIODIC);
}

uint64_t rtc_next_interrupt(void)
{
	if (rtc_interrupts())
		return NEVER;
	return least(cmos[REGISTER_B] & RTC_PERIODIC ? next_period() : NEVER,
		     cmos[REGISTER_B] & (RTC_UPDATED | RTC_ALARM) ? next_second() : NEVER);
}

static bool is_updating(void)
{
	return next_second() - rtc_now <= WARNING_TICKS;
}

uint64_t rtc_next_change(void)
{
	if (selected == REGISTER_C)
		return least(next_period(), next_second());
	if (selected == REGISTER_A && !is_updating() && next_second() != NEVER)
		return next_second() - WARNING_TICKS;
	return selected == REGISTER_A || is_time(selected) ? next_second() : NEVER;
}

uint8_t rtc_read(uint16_t port)
{
	uint8_t value = is_time(selected) ? encoded(selected) : cmos[selected];

	if (port == PORT_RTC_INDEX)
		return selected;
	if (selected == REGISTER_A && is_updating())
		value |= A_UPDATING;
	if (selected == REGISTER_C) {
		value |= rtc_interrupts() ? C_INTERRUPTS : 0;
		cmos[REGISTER_C] = 0;
	}
	return value;
}

/* Bit 7 of the index masks the board's NMIs, of which there are none. */
void rtc_write(uint16_t port, uint8_t value)
{
	if (port == PORT_RTC_INDEX)
		selected = value % RTC_REGISTERS;
	else if (is_time(selected))
		cmos[selected] = decoded(selected, value);
	else if (selected == REGISTER_A)
		cmos[selected] = value & ~A_UPDATING;
	else if (selected != REGISTER_C && selected != REGISTER_D)
		cmos[selected] = value;
}
