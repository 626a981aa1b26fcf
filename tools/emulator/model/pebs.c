/* PEBS's MSRs, its area and its records (SDM vol. 3, "Debug Store" and "Adaptive PEBS"). */
#include "tools/emulator/model/pmu.h"

#define IA32_PEBS_ENABLE  0x3f1
#define MSR_PEBS_DATA_CFG 0x3f2
#define IA32_DS_AREA	  0x600

#define ENABLE_LOAD_LATENCY  BITS(35, 32)
#define ENABLE_PRECISE_STORE BIT(63)

/* Words of the DS area. */
#define DS_INDEX     5
#define DS_LIMIT     6
#define DS_THRESHOLD 7
#define DS_RESETS    8

#define FORMAT_WITH_32_RESETS 5
#define GENERAL_RESETS_BEFORE 8

#define GROUP_MEMORY	  BIT(0)
#define GROUP_GPRS	  BIT(1)
#define GROUP_XMM	  BIT(2)
#define GROUP_LBR	  BIT(3)
#define GROUP_LBR_ENTRIES BITS(31, 24) /* less one */
#define RECORD_SIZE	  BITS(63, 48)

#define STORE_HIT_L1 BIT(0)
#define WORD	     sizeof(uint64_t)
#define MOST_WORDS   (4 + 4 + 2 + GPR_COUNT + XMM_WORDS + 3 * 256)

struct record {
	uint64_t length;
	uint64_t words[MOST_WORDS];
};

bool pebs_decode(const struct pmu *pmu, struct access *access)
{
	if (!has(&pmu->spec, HAS_PEBS) || access->rdpmc)
		return false;
	if (access->address == MSR_PEBS_DATA_CFG)
		return pmu->spec.pebs_format >= PEBS_ADAPTIVE &&
		       decoded(access, REG_PEBS, PEBS_DATA_CFG);
	return (access->address == IA32_DS_AREA && decoded(access, REG_PEBS, PEBS_DS_AREA)) ||
	       (access->address == IA32_PEBS_ENABLE && decoded(access, REG_PEBS, PEBS_ENABLE));
}

/*
 * An address is canonical if bits 63:56 are all set or all clear. Returns the bits that it may
 * have.
 */
static uint64_t canonical_bits(uint64_t address)
{
	return (address & BITS(63, 56)) == BITS(63, 56) ? UINT64_MAX : BITS(55, 0);
}

void pebs_access(struct pmu *pmu, struct access *access)
{
	const struct pmu_spec *spec = &pmu->spec;
	struct pebs *pebs = &pmu->pebs;
	bool has_memory_modes = spec->pebs_format && spec->pebs_format < PEBS_ADAPTIVE;

	if (access->index == PEBS_DS_AREA)
		access_strictly(access, &pebs->ds_area, canonical_bits(access->value));
	else if (access->index == PEBS_DATA_CFG)
		access_strictly(access, &pebs->data_cfg, BITS(3, 0) | GROUP_LBR_ENTRIES);
	else
		access_strictly(access, &pebs->enable,
				spec->pebs_counters | has_memory_modes * (ENABLE_LOAD_LATENCY |
									  ENABLE_PRECISE_STORE));
	pebs->sampling = pebs->enable & spec->pebs_counters;
	pebs->armed &= pebs->sampling;
}

static void append(struct record *record, uint64_t word)
{
	record->words[record->length++] = word;
}

static bool samples_stores(const struct pmu *pmu)
{
	for_each_bit(index, pmu->pebs.due)
		if (pmu->core.at[index].event == EVENT_STORES)
			return true;
	return false;
}

/* Only the events of load latency give a load's source and latency, and none is modelled. */
static void append_memory(struct record *record, const struct pmu *pmu)
{
	const struct tagged *op = &pmu->pebs.op;
	bool has_status = samples_stores(pmu);

	if (has_status)
		note_code(&pmu->board->notes, NOTE_SAMPLES, 0);
	append(record, op->has_address ? op->data : 0);
	append(record, has_status && !(op->details & EVENT_L1_DATA_MISSES) ? STORE_HIT_L1 : 0);
	append(record, 0);
}

static void append_fixed_format(struct record *record, const struct pmu *pmu,
				const struct pebs_context *context,
				const struct pebs_assist *assist)
{
	static const uint8_t first_gprs[] = {RAX, RBX, RCX, RDX, RSI, RDI, RBP, RSP};
	uint64_t format = pmu->spec.pebs_format;

	append(record, context->rflags);
	append(record, assist->rip);
	for (unsigned i = 0; i < GPR_COUNT; i++)
		append(record, assist->gprs[i < ARRAY_SIZE(first_gprs) ? first_gprs[i] : i]);
	if (format >= 1) {
		append(record, assist->counters | (format < 3 ? pmu->core.status : 0));
		append_memory(record, pmu);
	}
	if (format >= 2) {
		append(record, assist->eventing_ip);
		append(record, 0); /* the TSX information */
	}
	if (format >= 3)
		append(record, context->tsc);
}

static void append_branches(struct record *record, struct lbr *lbr, uint64_t count)
{
	for (uint64_t age = 0; age < count; age++) {
		struct lbr_entry entry =
			age < lbr->depth ? *lbr_entry(lbr, age) : (struct lbr_entry){0};

		append(record, entry.from);
		append(record, entry.to);
		append(record, entry.info);
	}
}

static void append_groups(struct record *record, struct pmu *pmu,
			  const struct pebs_context *context, const struct pebs_assist *assist)
{
	append(record, assist->groups);
	append(record, assist->eventing_ip);
	append(record, assist->counters);
	append(record, context->tsc);
	if (assist->groups & GROUP_MEMORY) {
		append_memory(record, pmu);
		append(record, 0); /* the TSX information */
	}
	if (assist->groups & GROUP_GPRS) {
		append(record, context->rflags);
		append(record, assist->rip);
		for (unsigned i = 0; i < GPR_COUNT; i++)
			append(record, assist->gprs[i]);
	}
	if (assist->groups & GROUP_XMM) {
		context->read_xmm(record->words + record->length);
		record->length += XMM_WORDS;
	}
	if (assist->groups & GROUP_LBR)
		append_branches(record, &pmu->lbr, field(assist->groups, GROUP_LBR_ENTRIES) + 1);
	record->words[0] = with_field(record->words[0], RECORD_SIZE, record->length * WORD);
}

static uint64_t groups_due(const struct pmu *pmu)
{
	for_each_bit(index, pmu->pebs.due)
		if (index < FIRST_FIXED
			    ? pmu->core.at[index].select & SELECT_ADAPTIVE
			    : pmu->core.fixed_control >> (index - FIRST_FIXED) * FIXED_BITS &
				      FIXED_ADAPTIVE)
			return pmu->pebs.data_cfg;
	return 0;
}

/* An area that is not mapped reads as zeros, and so as a buffer that is full. */
static uint64_t area_word(const struct pmu *pmu, const struct pebs_context *context, uint64_t word)
{
	uint64_t value;

	return context->read(context->cpu, pmu->pebs.ds_area + word * WORD, &value) ? value : 0;
}

static void reload(struct pmu *pmu, const struct pebs_context *context, uint64_t shadow)
{
	uint64_t first_fixed =
		pmu->spec.pebs_format < FORMAT_WITH_32_RESETS ? GENERAL_RESETS_BEFORE : FIRST_FIXED;

	for_each_bit(index, pmu->pebs.due) {
		struct counter *counter = &pmu->core.at[index];
		uint64_t slot = index < FIRST_FIXED ? index : first_fixed + index - FIRST_FIXED;
		uint64_t reset = area_word(pmu, context, DS_RESETS + slot) & counter->mask;

		counter->value = reset - least(shadow, reset);
	}
	pmu->core.status &= ~pmu->pebs.due;
}

/* Returns whether the buffer has reached its interrupt threshold. */
static bool store(struct pmu *pmu, const struct pebs_context *context,
		  const struct pebs_assist *assist)
{
	static struct record record;
	uint64_t index = area_word(pmu, context, DS_INDEX);

	record.length = 0;
	if (pmu->spec.pebs_format < PEBS_ADAPTIVE)
		append_fixed_format(&record, pmu, context, assist);
	else
		append_groups(&record, pmu, context, assist);
	if (assist->heeds_limit && index + record.length * WORD > area_word(pmu, context, DS_LIMIT))
		return false;
	if (assist->reloads)
		reload(pmu, context, assist->shadow);
	if (assist->dropped)
		return false;
	for (uint64_t i = 0; i < record.length; i++, index += WORD)
		if (!context->write(context->cpu, index, record.words[i]))
			return false;
	context->write(context->cpu, pmu->pebs.ds_area + DS_INDEX * WORD, index);
	return index >= area_word(pmu, context, DS_THRESHOLD);
}

void pebs_record(struct pmu *pmu, const struct pebs_context *context)
{
	struct pebs *pebs = &pmu->pebs;
	struct pebs_assist assist = {
		.rip = context->rip,
		.eventing_ip = pebs->op.rip,
		.gprs = context->gprs,
		.groups = groups_due(pmu),
		.counters = pebs->due,
		.reloads = true,
		.interrupts = true,
		.heeds_limit = true,
	};

	CALL_FAULTS(pmu, pebs_record, &assist);

	bool at_threshold = store(pmu, context, &assist);

	pmu->core.status |= at_threshold * STATUS_DS_BUFFER;
	if (assist.interrupts && (at_threshold || (pebs->due & pmu->core.interrupting)))
		counters_interrupt(pmu, assist.delay, 0);
	pebs->armed &= ~pebs->due;
	pebs->due = 0;
	pmu_settle(pmu);
}
