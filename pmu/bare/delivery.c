#include "pmu/bare/delivery.h"

#include "arch/x86/apic.h"
#include "arch/x86/time.h"
#include "pmu/bare/nmi.h"

unsigned delivery_vector(enum delivery delivery)
{
	return delivery == DELIVERY_NMI ? VECTOR_NMI : VECTOR_PMI;
}

uint32_t delivery_lvt(enum delivery delivery)
{
	return delivery == DELIVERY_NMI ? LVT_NMI : LVT_FIXED | VECTOR_PMI;
}

void delivery_mask(void)
{
	apic_write(APIC_LVTPC, LVT_PARKED);
}

void delivery_settle(void)
{
	delay_us(PMI_SETTLE_US);
}

bool delivery_is_held(void)
{
	return apic_read(APIC_VECTOR_WORD(APIC_IRR, VECTOR_PMI)) & BIT(VECTOR_PMI % 32);
}

void delivery_close(void)
{
	static const unsigned vectors[] = {VECTOR_NMI, VECTOR_PMI, VECTOR_TIMER};

	/* The handlers are removed first, since they would unmask LVTPC again. */
	for (size_t i = 0; i < ARRAY_SIZE(vectors); i++) {
		set_gate(vectors[i], NULL);
		set_handler(vectors[i], NULL);
	}
	nmi_close();
	delivery_mask();
	apic_drain();
}
