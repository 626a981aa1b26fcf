#include "tools/emulator/machine/journal.h"

#include "lib/string.h"
#include "tools/emulator/machine/debugger.h"
#include "tools/emulator/machine/devices/screen.h"
#include "tools/emulator/machine/gates.h"
#include "tools/emulator/machine/mailbox.h"
#include "tools/emulator/machine/outcome.h"

/*
 * This is in QEMU's instructions, the emulator's included, and takes some hundredths of a second.
 */
#define TEND_INTERVAL	 BIT(22)
#define BUFFERED_RECORDS 1024

/* Each comment gives the record's `index`, and after the semicolon its `values`. */
enum record_kind {
	RECORD_MSR,	  /* 0; ECX, value, refused bits */
	RECORD_APIC_PAGE, /* 0; address, value */
	RECORD_COUNTER,	  /* the counter; count before, count after, select, its largest count */
	RECORD_OVERFLOW,  /* the counter; the status before */
	RECORD_SIGNAL,	  /* the LVT entry's register; its value */
	RECORD_ENTRY,	  /* the vector; the kind of interruption, error code, handler, CR2 */
	RECORD_IRET,
	RECORD_END,
	RECORD_SCREEN, /* 0; the next cells */
	RECORD_WAIT,   /* 0; the port or address, and whether it is an address */
};

enum record_flag {
	/* The CPU's state, in every record. */
	FLAG_AMD = 1 << 0,
	FLAG_USER = 1 << 1,
	FLAG_INTERRUPTS_ON = 1 << 2,
	FLAG_NMI_BLOCKED = 1 << 3,
	FLAG_APIC_ON = 1 << 4,
	FLAG_X2APIC = 1 << 5,
	FLAG_HAS_STATUS = 1 << 6,
	/* These describe an access. */
	FLAG_MODELLED = 1 << 7, /* The PMU has the register. */
	FLAG_WRITE = 1 << 8,
	FLAG_RDPMC = 1 << 9,
	FLAG_FAILED = 1 << 10, /* Also marks a dropped signal, and an entry with no IDT gate. */
	/* These describe a counter or an overflow. */
	FLAG_GLOBALLY_ENABLED = 1 << 11,
	FLAG_FROZEN = 1 << 12,
	FLAG_RAISES = 1 << 13,
	FLAG_PRECISE = 1 << 14, /* The overflow arms PEBS. */
	/* The signal masks its LVT entry. */
	FLAG_MASKS = 1 << 15,
};

/* A record has the CPU's state after an access or an IRET, but before any other event. */
struct record {
	uint8_t kind, index;
	uint8_t vector_in_service, tpr;
	uint32_t cpu, flags, lvtpc;
	uint64_t rip, instructions, user_instructions;
	uint64_t values[4];
};

enum journal_mode journal_mode;

static struct record records[BUFFERED_RECORDS];
static unsigned buffered;
static uint64_t next_tending;

static struct ring_split {
	uint64_t instructions, in_user;
	bool user; /* The latest run began in user mode. */
} splits[MAX_CPUS];

static uint64_t user_instructions(const struct vcpu *cpu)
{
	const struct ring_split *split = &splits[cpu->index];

	return split->in_user + (split->user ? cpu->pmu.instructions - split->instructions : 0);
}

static void flush(void)
{
	if (buffered)
		mailbox_transfer(REQUEST_WRITE, STREAM_JOURNAL, (uint64_t)records,
				 buffered * sizeof(*records));
	buffered = 0;
}

static uint32_t flag_if(bool condition, enum record_flag flag)
{
	return condition ? flag : 0;
}

static uint32_t state_flags(const struct vcpu *cpu)
{
	return flag_if(has(&cpu->pmu.spec, HAS_AMD), FLAG_AMD) | flag_if(in_user(cpu), FLAG_USER) |
	       flag_if(cpu->vmcb->rflags & RFLAGS_IF, FLAG_INTERRUPTS_ON) |
	       flag_if(cpu->lapic.nmi_blocked, FLAG_NMI_BLOCKED) |
	       flag_if(cpu->lapic.registers[LAPIC_SVR] & SVR_ENABLE, FLAG_APIC_ON) |
	       flag_if(lapic_is_x2apic(&cpu->lapic), FLAG_X2APIC) |
	       flag_if(has(&cpu->pmu.spec, HAS_GLOBAL), FLAG_HAS_STATUS);
}

/* The result is good until the next call. */
static struct record *add(const struct vcpu *cpu, struct record record)
{
	if (buffered == BUFFERED_RECORDS)
		flush();
	record.cpu = cpu->index;
	record.flags |= state_flags(cpu);
	record.vector_in_service = lapic_vector_in_service(&cpu->lapic);
	record.tpr = cpu->lapic.registers[LAPIC_TPR];
	record.lvtpc = cpu->lapic.registers[LAPIC_LVT_PMC];
	record.rip = linear_rip(cpu, cpu->vmcb->rip);
	record.instructions = cpu->pmu.instructions;
	record.user_instructions = user_instructions(cpu);
	records[buffered] = record;
	return &records[buffered++];
}

static void note_overflow(const struct pmu *pmu, unsigned index, bool raises)
{
	bool freezes = raises && (pmu->core.debugctl & DEBUGCTL_FREEZE_ON_PMI);

	add(&vcpus[pmu->cpu],
	    (struct record){RECORD_OVERFLOW, index,
			    .flags = flag_if(raises, FLAG_RAISES) | flag_if(freezes, FLAG_FROZEN) |
				     flag_if(pmu->pebs.sampling & BIT(index), FLAG_PRECISE),
			    .values = {pmu->core.status}});
}

static void note_signal(const struct pmu *pmu, unsigned lvt, const struct delivery *delivery)
{
	uint32_t entry = pmu->lapic->registers[lvt] & ~(delivery->ignores_mask ? LVT_MASKED : 0);

	add(&vcpus[pmu->cpu], (struct record){RECORD_SIGNAL, lvt,
					      .flags = flag_if(delivery->dropped, FLAG_FAILED) |
						       flag_if(delivery->masks, FLAG_MASKS),
					      .values = {entry}});
}

void journal_start(void)
{
	static const struct observer observer = {note_overflow, note_signal};

	journal_mode = config->journal_mode;
	if (journal_mode)
		board.observer = &observer;
}

void journal_tend(struct vcpu *cpu, uint64_t *budget)
{
	splits[cpu->index] =
		(struct ring_split){cpu->pmu.instructions, user_instructions(cpu), in_user(cpu)};
	if (journal_mode == JOURNAL_ACCOUNT)
		lower(budget, TEND_INTERVAL);
	journal_listen(cpu);
}

void journal_listen(struct vcpu *cpu)
{
	static uint8_t request;
	uint64_t now = __builtin_ia32_rdtsc();

	if (now < next_tending)
		return;
	next_tending = now + TEND_INTERVAL;
	flush();
	if (mailbox_transfer(REQUEST_READ, STREAM_STOP, (uint64_t)&request, 1) <= 0)
		return;
	if (request == STOP_FOR_DEBUGGER)
		debugger_stop(cpu, STOP_ASKED);
	else
		end_fatally("CPU %u was at %#lx", cpu->index, cpu->vmcb->rip);
}

static uint32_t gate_flags(const struct counters *core, unsigned index)
{
	return flag_if(core->global_control & BIT(index), FLAG_GLOBALLY_ENABLED) |
	       flag_if(core->status & STATUS_COUNTERS_FROZEN, FLAG_FROZEN);
}

static void add_counter(const struct vcpu *cpu, unsigned index, uint64_t before, bool written)
{
	const struct counters *core = &cpu->pmu.core;
	const struct counter *counter = &core->at[index];

	add(cpu,
	    (struct record){RECORD_COUNTER, index,
			    .flags = gate_flags(core, index) | flag_if(written, FLAG_WRITE),
			    .values = {before, counter->value, counter->select, counter->mask}});
}

static bool is_of_interest(uint64_t apic_register)
{
	return apic_register == LAPIC_LVT_PMC || apic_register == LAPIC_EOI ||
	       apic_register == LAPIC_SVR ||
	       within(apic_register, LAPIC_LVT_EXTENDED, LAPIC_EXTENDED_LVTS);
}

static bool is_apic_msr_of_interest(uint32_t msr)
{
	return msr == IA32_APIC_BASE || is_of_interest(msr - MSR_X2APIC);
}

bool journal_access(struct vcpu *cpu, struct access *access,
		    bool (*perform)(struct vcpu *, struct access *))
{
	const struct counters *core = &cpu->pmu.core;
	struct {
		uint64_t value, select, gates;
	} before[MAX_COUNTERS];
	uint64_t watched = access->write ? core->present : 0, written = access->value;

	for_each_bit(index, watched) {
		before[index].value = core->at[index].value;
		before[index].select = core->at[index].select;
		before[index].gates = gate_flags(core, index);
	}

	bool succeeded = perform(cpu, access);

	if (succeeded && access->result == ACCESS_OPEN && !is_apic_msr_of_interest(access->address))
		return true;
	add(cpu,
	    (struct record){RECORD_MSR,
			    .flags = flag_if(access->write, FLAG_WRITE) |
				     flag_if(access->rdpmc, FLAG_RDPMC) |
				     flag_if(access->reg != REG_NONE, FLAG_MODELLED) |
				     flag_if(!succeeded, FLAG_FAILED),
			    .values = {access->address, access->write ? written : access->value,
				       access->refused}});
	for_each_bit(index, succeeded ? watched : 0) {
		bool loaded = access->reg == REG_COUNT && access->index == index;
		uint64_t select = core->at[index].select;

		if (loaded || select != before[index].select ||
		    (select && gate_flags(core, index) != before[index].gates))
			add_counter(cpu, index, before[index].value, loaded);
	}
	return succeeded;
}

void journal_apic_page(struct vcpu *cpu, uint64_t address, bool write, uint32_t value, bool ignored)
{
	if (!within(address, LAPIC_ADDRESS, PAGE_SIZE) || address % LAPIC_STRIDE ||
	    !is_of_interest((address - LAPIC_ADDRESS) / LAPIC_STRIDE))
		return;
	add(cpu,
	    (struct record){RECORD_APIC_PAGE,
			    .flags = flag_if(write, FLAG_WRITE) | flag_if(ignored, FLAG_FAILED),
			    .values = {address, value}});
}

void journal_wait(struct vcpu *cpu, uint64_t address, bool is_memory)
{
	add(cpu, (struct record){RECORD_WAIT, .values = {address, is_memory}});
	flush();
}

void journal_entry(struct vcpu *cpu, const struct interruption *interruption)
{
	uint64_t handler = 0;
	bool has_gate = gate_handler(cpu, interruption->vector, &handler);

	add(cpu, (struct record){RECORD_ENTRY, interruption->vector,
				 .flags = flag_if(!has_gate, FLAG_FAILED),
				 .values = {interruption->kind, interruption->error_code, handler,
					    cpu->vmcb->cr2}});
}

void journal_iret(struct vcpu *cpu, uint64_t rip)
{
	add(cpu, (struct record){.kind = RECORD_IRET})->rip = rip;
}

void journal_end(void)
{
	for_each_vcpu(cpu)
	{
		const struct counters *core = &cpu->pmu.core;

		for_each_bit(index, core->present)
			if (core->at[index].select)
				add_counter(cpu, index, core->at[index].value, false);
		add(cpu, (struct record){.kind = RECORD_END});
	}
	for (unsigned at = 0; at < SCREEN_SIZE; at += sizeof(records->values))
		memcpy(add(vcpus, (struct record){.kind = RECORD_SCREEN})->values,
		       screen_cells() + at, sizeof(records->values));
	flush();
}
