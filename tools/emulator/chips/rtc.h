/* The MC146818 clock and its RAM. So that a run repeats, it starts at noon on 1 January 2024. */
#pragma once

#include "tools/emulator/bits.h"

#define RTC_HZ	       32768
#define PORT_RTC_INDEX 0x70
#define PORT_RTC_DATA  0x71

/* Brings the clock up to `now`, in ticks of RTC_HZ. Call it before the other functions. */
void rtc_advance(uint64_t now);
uint8_t rtc_read(uint16_t port);
void rtc_write(uint16_t port, uint8_t value);
bool rtc_interrupts(void);
/* When rtc_interrupts() may next turn true by itself, or NEVER. */
uint64_t rtc_next_interrupt(void);
/* When the selected register may next change by itself, or NEVER. */
uint64_t rtc_next_change(void);
