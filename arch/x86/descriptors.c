#include "arch/x86/descriptors.h"

#include "arch/x86/interrupts.h"
#include "arch/x86/percpu.h"
#include "arch/x86/segments.h"
#include "arch/x86/trap.h"

#define DESCRIPTOR_PRESENT 0x80
#define DESCRIPTOR_RING_3  0x60
#define TYPE_AVAILABLE_TSS 0x9
#define TYPE_INTERRUPT	   0xe

#define IST_STACK_SIZE (8 * KIB)
enum {
	IST_NONE,
	IST_NMI,
	IST_ABORT,
	IST_END
};

struct tss {
	uint32_t reserved0;
	uint64_t rsp[3];
	uint64_t ist[8]; /* the first is reserved */
	uint64_t reserved1;
	uint16_t reserved2;
	uint16_t io_map_base;
} PACKED;
_Static_assert(offsetof(struct tss, rsp) == TSS_RSP0, "user.S stores there");

struct gdt {
	uint64_t null, kernel_code, kernel_data, user_data, user_code;
	struct {
		uint16_t limit, base_low;
		uint8_t base_middle, type, flags, base_high;
		uint32_t base_upper, reserved;
	} tss;
};
_Static_assert(offsetof(struct gdt, tss) == SELECTOR_TSS, "the order follows segments.h");

struct gate {
	uint16_t offset_low, selector;
	uint8_t ist, type;
	uint16_t offset_middle;
	uint32_t offset_high, reserved;
};

/* The alignment keeps the TSS within one page, as the SDM asks. */
PER_CPU(struct tss, task_state) ALIGNED(128);
static PER_CPU(struct gdt, gdt);
static PER_CPU(struct gate[VECTORS], idt) ALIGNED(16);
static PER_CPU(char[IST_END - IST_NMI][IST_STACK_SIZE], ist_stacks) ALIGNED(16);

static struct gate gate_for(unsigned vector, void (*entry)(void))
{
	uintptr_t offset =
		entry ? (uintptr_t)entry : (uintptr_t)trap_stubs + vector * TRAP_STUB_SIZE;
	struct gate gate = {
		.offset_low = (uint16_t)offset,
		.offset_middle = (uint16_t)(offset >> 16),
		.offset_high = (uint32_t)(offset >> 32),
		.selector = SELECTOR_KERNEL_CODE,
		.type = DESCRIPTOR_PRESENT | TYPE_INTERRUPT,
	};

	if (vector == VECTOR_NMI)
		gate.ist = IST_NMI;
	else if (vector == VECTOR_DF || vector == VECTOR_MC)
		gate.ist = IST_ABORT;
	else if (vector == VECTOR_USER_RETURN || vector == VECTOR_BP)
		gate.type |= DESCRIPTOR_RING_3;
	return gate;
}

void set_gate(unsigned vector, void (*entry)(void))
{
	(*this_cpu(idt))[vector] = gate_for(vector, entry);
}

void descriptors_build(unsigned index)
{
	struct tss *tss = on_cpu(task_state, index);
	struct gate *gates = *on_cpu(idt, index);

	tss->io_map_base = sizeof(*tss);
	for (unsigned ist = IST_NMI; ist < IST_END; ist++)
		tss->ist[ist] =
			(uintptr_t)(*on_cpu(ist_stacks, index))[ist - IST_NMI] + IST_STACK_SIZE;
	for (unsigned vector = 0; vector < VECTORS; vector++)
		gates[vector] = gate_for(vector, vector == VECTOR_USER_RETURN ? user_return : NULL);
}

void descriptors_load(unsigned index)
{
	uintptr_t tss = (uintptr_t)on_cpu(task_state, index);
	struct table_pointer gdtr = {sizeof(gdt) - 1, (uintptr_t)on_cpu(gdt, index)};
	struct table_pointer idtr = {sizeof(idt) - 1, (uintptr_t)on_cpu(idt, index)};

	/* The GDT is written anew each time, because LTR refuses a TSS that it has marked busy. */
	*on_cpu(gdt, index) = (struct gdt){
		.kernel_code = DESCRIPTOR_KERNEL_CODE,
		.kernel_data = DESCRIPTOR_KERNEL_DATA,
		.user_data = DESCRIPTOR_USER_DATA,
		.user_code = DESCRIPTOR_USER_CODE,
		.tss.limit = sizeof(struct tss) - 1,
		.tss.type = DESCRIPTOR_PRESENT | TYPE_AVAILABLE_TSS,
		.tss.base_low = (uint16_t)tss,
		.tss.base_middle = (uint8_t)(tss >> 16),
		.tss.base_high = (uint8_t)(tss >> 24),
		.tss.base_upper = (uint32_t)(tss >> 32),
	};
	__asm__ volatile("lgdt %0" : : "m"(gdtr) : "memory");
	/* IRET to ring 3 would clear a ring-0 selector in GS, and on some CPUs its base too. */
	load_segments(SELECTOR_KERNEL_CODE, SELECTOR_KERNEL_DATA, SELECTOR_USER_DATA);
	__asm__ volatile("ltr %w0; lidt %1" : : "r"(SELECTOR_TSS), "m"(idtr) : "memory");
}

void load_segments(uint16_t code, uint16_t stack, uint16_t data)
{
	__asm__ volatile("push %q0; lea 1f(%%rip), %%rax; push %%rax; lretq\n"
			 "1: mov %w1, %%ss; mov %w2, %%ds; mov %w2, %%es; mov %w2, %%gs"
			 :
			 : "r"((uint64_t)code), "r"(stack), "r"(data)
			 : "rax", "memory");
}
