/* lvtpc_bits, on an APIC that keeps a reserved bit or forgets that it is off. */
#include "fake_machine.h"
#include "tests/bare/register_lvtpc.c"

#define TIMER_VECTOR 0xf0

static uint32_t registers[APIC_LVT_ERROR];
static uint32_t kept_bits, mask_when_off;

uint32_t apic_read(unsigned reg)
{
	return registers[reg];
}

void apic_write(unsigned reg, uint32_t value)
{
	bool is_off = !(registers[APIC_SVR] & APIC_SVR_ENABLE);

	registers[reg] = reg == APIC_LVTPC ? (value & kept_bits) | is_off * mask_when_off : value;
	if (reg == APIC_SVR && !(value & APIC_SVR_ENABLE))
		registers[APIC_LVT_TIMER] |= LVT_MASKED;
}

bool apic_try_write(unsigned reg, uint32_t value)
{
	apic_write(reg, value);
	return true;
}

void guard_rearm(void)
{
}

int main(void)
{
	fake_start(METAL);
	EXPECT_EQ(RUN(lvtpc_bits), VERDICT_SKIP);
	fake.pmu.cpu.hypervisor = "kvm";
	registers[APIC_SVR] = APIC_SVR_ENABLE;
	registers[APIC_LVT_TIMER] = TIMER_VECTOR;
	kept_bits = LVT_MASKED | LVT_MODE | LVT_VECTOR;
	mask_when_off = LVT_MASKED;
	EXPECT_PASS(lvtpc_bits);
	EXPECT(registers[APIC_SVR] == APIC_SVR_ENABLE && registers[APIC_LVT_TIMER] == TIMER_VECTOR);
	mask_when_off = 0;
	EXPECT_FAILURE(lvtpc_bits, "LVTPC with the APIC off");
	mask_when_off = LVT_MASKED;
	kept_bits |= BIT(17);
	EXPECT_FAILURE(lvtpc_bits, "LVTPC as it reads back");
}
