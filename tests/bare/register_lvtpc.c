/* LVTPC as a register. KVM keeps it in software, so its bits are code that can be wrong. */
#include "arch/x86/apic.h"
#include "arch/x86/guard.h"
#include "harness/check.h"
#include "pmu/pmu.h"

/* The entry stays masked and in NMI mode, so nothing is delivered. */
#define DEFINED_BITS  ((uint32_t)(LVT_MASKED | LVT_NMI | LVT_VECTOR))
#define RESERVED_BITS ((uint32_t)~(LVT_MASKED | LVT_PENDING | LVT_MODE | LVT_VECTOR))

/* Disabling the APIC masks every entry. Only the guard's timer was open, so it is restored. */
static uint32_t unmask_with_apic_off(void)
{
	uint32_t enabled = apic_read(APIC_SVR);
	uint32_t timer = apic_read(APIC_LVT_TIMER);

	apic_write(APIC_SVR, enabled & ~APIC_SVR_ENABLE);
	apic_write(APIC_LVTPC, LVT_NMI);

	uint32_t entry = apic_read(APIC_LVTPC);

	apic_write(APIC_LVTPC, LVT_PARKED);
	apic_write(APIC_SVR, enabled);
	apic_write(APIC_LVT_TIMER, timer);
	guard_rearm();
	return entry;
}

/* This runs only under KVM: firmware may rely on an entry that disabling a real APIC masks. */
static void lvtpc_bits(struct check *check)
{
	if (!is_under_kvm()) {
		skip(check, "not a guest of KVM");
		return;
	}
	/* In x2APIC mode a reserved bit may fault. */
	if (!apic_try_write(APIC_LVTPC, DEFINED_BITS | RESERVED_BITS))
		apic_write(APIC_LVTPC, DEFINED_BITS);

	uint32_t held = apic_read(APIC_LVTPC);
	uint32_t while_off = unmask_with_apic_off();

	record(check, "held=0x%x while_off=0x%x", held, while_off);
	expect_bits(check, "LVTPC as it reads back", held, DEFINED_BITS);
	expect_bits(check, "LVTPC with the APIC off", while_off, LVT_PARKED);
}
REQUIREMENT(lvtpc_bits, registers, NEEDS_COUNTERS,
	    "Under KVM, LVTPC holds its defined bits alone, and stays masked while the APIC is off",
	    "SDM and APM, Local Vector Table; KVM's kvm_lapic_reg_write()");
