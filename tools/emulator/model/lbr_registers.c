/* The MSRs of the branch records (SDM vol. 4; AMD's PPRs; Linux's msr-index.h). */
#include "tools/emulator/model/pmu.h"

#define MSR_LBR_CORE_FROM    0x40
#define MSR_LBR_CORE_TO	     0x60
#define MSR_LBR_SELECT	     0x1c8
#define MSR_LBR_TOS	     0x1c9
#define MSR_LBR_NHM_FROM     0x680
#define MSR_LBR_NHM_TO	     0x6c0
#define MSR_LBR_INFO	     0xdc0
#define IA32_LBR_INFO	     0x1200
#define IA32_LBR_CTL	     0x14ce
#define IA32_LBR_DEPTH	     0x14cf
#define IA32_LBR_FROM	     0x1500
#define IA32_LBR_TO	     0x1600
#define MSR_AMD_LBR_SELECT   0xc000010e
#define MSR_AMD_DBG_EXTN_CFG 0xc000010f
#define MSR_AMD_LBR_FROM     0xc0010300 /* each is followed by its target */

#define DEEPEST_AT_CORE_ADDRESSES 8
#define DEPTH_STEP		  8

/* The bits of LBR_SELECT leave branches out, except the last. */
#define SELECT_NO_RING0	  BIT(0)
#define SELECT_NO_USER	  BIT(1)
#define SELECT_NO_FLOWS	  BITS(8, 2)
#define SELECT_CALL_STACK BIT(9)
/* The bits of IA32_LBR_CTL let branches in. */
#define CTL_ENABLE     BIT(0)
#define CTL_RING0      BIT(1)
#define CTL_USER       BIT(2)
#define CTL_CALL_STACK BIT(3)
#define CTL_FLOWS      BITS(22, 16)

#define EXTENSIONS_LBR BIT(6)

/* These are in the order of their bits in each register. */
static const uint8_t select_flows[] = {FLOW_CONDITIONAL, FLOW_CALL,	     FLOW_INDIRECT_CALL,
				       FLOW_RETURN,	 FLOW_INDIRECT_JUMP, FLOW_JUMP,
				       FLOW_FAR};
static const uint8_t ctl_flows[] = {FLOW_CONDITIONAL, FLOW_JUMP,	  FLOW_INDIRECT_JUMP,
				    FLOW_CALL,	      FLOW_INDIRECT_CALL, FLOW_RETURN,
				    FLOW_FAR};

static bool is_architectural(const struct pmu *pmu)
{
	return pmu->spec.lbr_format == LBR_ARCHITECTURAL;
}

static bool in_lbr_bank(const struct pmu *pmu, struct access *access, uint32_t first,
			enum pmu_register reg)
{
	return within(access->address, first, pmu->lbr.depth) &&
	       decoded(access, reg, access->address - first);
}

static bool is_control(struct access *access, uint32_t msr, enum lbr_control control)
{
	return access->address == msr && decoded(access, REG_LBR_CONTROL, control);
}

static bool decode_amd_lbr(const struct pmu *pmu, struct access *access)
{
	uint32_t number = access->address - MSR_AMD_LBR_FROM;

	if (number < 2 * pmu->lbr.depth)
		return decoded(access, number % 2 ? REG_LBR_TO : REG_LBR_FROM, number / 2);
	return is_control(access, MSR_AMD_LBR_SELECT, LBR_SELECT) ||
	       is_control(access, MSR_AMD_DBG_EXTN_CFG, LBR_EXTENSIONS);
}

static bool decode_model_specific_lbr(const struct pmu *pmu, struct access *access)
{
	const struct pmu_spec *spec = &pmu->spec;
	bool shallow = spec->lbr_depth <= DEEPEST_AT_CORE_ADDRESSES;
	bool has_info = spec->lbr_format == LBR_INFO || spec->lbr_format == LBR_INFO_NO_TSX;

	/* The filter came with Nehalem and Silvermont, as did the count of SMIs. */
	return (has(spec, HAS_SMI_COUNT) && is_control(access, MSR_LBR_SELECT, LBR_SELECT)) ||
	       is_control(access, MSR_LBR_TOS, LBR_TOS) ||
	       in_lbr_bank(pmu, access, shallow ? MSR_LBR_CORE_FROM : MSR_LBR_NHM_FROM,
			   REG_LBR_FROM) ||
	       in_lbr_bank(pmu, access, shallow ? MSR_LBR_CORE_TO : MSR_LBR_NHM_TO, REG_LBR_TO) ||
	       (has_info && in_lbr_bank(pmu, access, MSR_LBR_INFO, REG_LBR_INFO));
}

bool lbr_decode(const struct pmu *pmu, struct access *access)
{
	if (!has(&pmu->spec, HAS_LBR) || access->rdpmc)
		return false;
	if (has(&pmu->spec, HAS_AMD))
		return decode_amd_lbr(pmu, access);
	if (!is_architectural(pmu))
		return decode_model_specific_lbr(pmu, access);
	return is_control(access, IA32_LBR_CTL, LBR_CTL) ||
	       is_control(access, IA32_LBR_DEPTH, LBR_DEPTH) ||
	       in_lbr_bank(pmu, access, IA32_LBR_FROM, REG_LBR_FROM) ||
	       in_lbr_bank(pmu, access, IA32_LBR_TO, REG_LBR_TO) ||
	       in_lbr_bank(pmu, access, IA32_LBR_INFO, REG_LBR_INFO);
}

static bool is_enabled(const struct pmu *pmu)
{
	if (has(&pmu->spec, HAS_AMD))
		return pmu->lbr.extensions & EXTENSIONS_LBR;
	if (is_architectural(pmu))
		return pmu->lbr.control & CTL_ENABLE;
	return has(&pmu->spec, HAS_LBR) && (pmu->core.debugctl & DEBUGCTL_LBR);
}

void lbr_reprogram(struct pmu *pmu)
{
	struct lbr *lbr = &pmu->lbr;
	uint64_t flows = 0;

	lbr->recording = is_enabled(pmu) && !(pmu->core.status & STATUS_LBR_FROZEN);
	lbr->flows[false] = lbr->flows[true] = 0;
	if (!lbr->recording)
		return;
	if (is_architectural(pmu)) {
		for_each_bit(bit, field(lbr->control, CTL_FLOWS))
			flows |= BIT(ctl_flows[bit]);
		lbr->flows[false] = lbr->control & CTL_RING0 ? flows : 0;
		lbr->flows[true] = lbr->control & CTL_USER ? flows : 0;
	} else {
		for_each_bit(bit, field(~lbr->select, SELECT_NO_FLOWS))
			flows |= BIT(select_flows[bit]);
		lbr->flows[false] = lbr->select & SELECT_NO_RING0 ? 0 : flows;
		lbr->flows[true] = lbr->select & SELECT_NO_USER ? 0 : flows;
	}
	lbr->stacks_calls = (lbr->control & CTL_CALL_STACK) || (lbr->select & SELECT_CALL_STACK);
}

void lbr_freeze_for_pmi(struct pmu *pmu)
{
	if (!pmu->lbr.recording || !(pmu->core.debugctl & DEBUGCTL_FREEZE_LBRS_ON_PMI) ||
	    !pmu->spec.lbr_freezes)
		return;
	if (has(&pmu->spec, HAS_STATUS_SET))
		pmu->core.status |= STATUS_LBR_FROZEN;
	else
		pmu->core.debugctl &= ~DEBUGCTL_LBR;
	lbr_reprogram(pmu);
}

/* A write clears all entries. */
static void access_depth(struct pmu *pmu, struct access *access)
{
	struct lbr *lbr = &pmu->lbr;
	uint64_t depth = access->value;

	if (!access->write) {
		access->value = lbr->depth;
	} else if (depth < DEPTH_STEP || depth > pmu->spec.lbr_depth || (depth & (depth - 1))) {
		access->result = ACCESS_FAULTS;
	} else {
		lbr_pop(lbr, lbr->depth);
		lbr->depth = depth;
		lbr->top = 0;
	}
}

static void access_lbr_control(struct pmu *pmu, struct access *access)
{
	struct lbr *lbr = &pmu->lbr;

	switch (access->index) {
	case LBR_SELECT:
		access_strictly(access, &lbr->select,
				SELECT_NO_RING0 | SELECT_NO_USER | SELECT_NO_FLOWS |
					(has(&pmu->spec, HAS_AMD) ? 0 : SELECT_CALL_STACK));
		break;
	case LBR_TOS:
		access_leniently(access, &lbr->top, lbr->depth - 1);
		break;
	case LBR_CTL:
		access_strictly(access, &lbr->control,
				CTL_ENABLE | CTL_RING0 | CTL_USER | CTL_CALL_STACK | CTL_FLOWS);
		break;
	case LBR_DEPTH:
		access_depth(pmu, access);
		break;
	default:
		access_leniently(access, &lbr->extensions, UINT64_MAX);
	}
	lbr_reprogram(pmu);
}

void lbr_access(struct pmu *pmu, struct access *access)
{
	if (access->reg == REG_LBR_CONTROL) {
		access_lbr_control(pmu, access);
		return;
	}

	bool by_age = has(&pmu->spec, HAS_AMD) || is_architectural(pmu);
	struct lbr_entry *entry =
		by_age ? lbr_entry(&pmu->lbr, access->index) : &pmu->lbr.at[access->index];

	access_leniently(access,
			 access->reg == REG_LBR_FROM ? &entry->from
			 : access->reg == REG_LBR_TO ? &entry->to
						     : &entry->info,
			 UINT64_MAX);
}
