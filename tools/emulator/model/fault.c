/* Chooses a CPU's faults, and gives them alarms and chance. */
#include "tools/emulator/model/pmu.h"

/* The linker's names for the ends of the section that FAULT() fills. */
extern const struct fault first_fault[] __asm__("__start_faults");
extern const struct fault end_of_faults[] __asm__("__stop_faults");

_Static_assert(sizeof(struct fault) == 512, "the host tool steps through the table by this size");

static bool is_chosen(const struct pmu *pmu, const struct fault *fault,
		      const struct fault_choice *choice)
{
	if (!has(&pmu->spec, fault->needs))
		return false;
	return choice->injected[fault - first_fault] ||
	       (choice->noisy && fault->typical && fault->typical(&pmu->spec));
}

void faults_activate(struct pmu *pmu, const struct fault_choice *choice)
{
	struct fault_set *set = &pmu->faults;
	unsigned slot = 0;

	set->next_alarm = NEVER;
	set->noisy = choice->noisy;
	set->random = choice->seed + ((uint64_t)pmu->cpu << 48);
	for (const struct fault *fault = first_fault;
	     fault < end_of_faults && slot < MAX_ACTIVE_FAULTS; fault++) {
		if (!is_chosen(pmu, fault, choice))
			continue;
		union {
			struct fault_hooks named;
			void *numbered[HOOK_COUNT];
		} hooks = {fault->on};

		for (unsigned hook = 0; hook < HOOK_COUNT; hook++)
			if (hooks.numbered[hook])
				set->hooked[hook] |= BIT(slot);
		set->states[slot++] =
			(struct fault_state){.pmu = pmu, .fault = fault, .alarm_at = NEVER};
	}
}

void faults_ring_alarms(struct pmu *pmu)
{
	pmu->faults.next_alarm = NEVER;
	for_each_bit(slot, pmu->faults.hooked[HOOK_INDEX(alarm)]) {
		struct fault_state *state = &pmu->faults.states[slot];

		if (state->alarm_at <= pmu->instructions) {
			state->alarm_at = NEVER;
			state->fault->on.alarm(state);
		}
		lower(&pmu->faults.next_alarm, state->alarm_at);
	}
}

void fault_set_alarm(struct fault_state *self, uint64_t instructions)
{
	self->alarm_at = self->pmu->instructions + most(instructions, 1);
	lower(&self->pmu->faults.next_alarm, self->alarm_at);
}

uint64_t fault_random(struct fault_state *self, uint64_t low, uint64_t high)
{
	return low + random_next(&self->pmu->faults.random) % (high - low + 1);
}

uint64_t fault_size(struct fault_state *self, uint64_t nominal)
{
	if (!self->pmu->faults.noisy)
		return nominal;
	return fault_random(self, nominal - nominal / 4, nominal + nominal / 2);
}

bool fault_every(struct fault_state *self, uint64_t n)
{
	if (!self->size)
		self->size = fault_size(self, n);
	if (++self->seen < self->size)
		return false;
	self->seen = self->size = 0;
	return true;
}

unsigned fault_last_counter(const struct fault_state *self)
{
	return 63 - __builtin_clzll(self->pmu->spec.general_mask | 1);
}

bool is_last_counter(const struct fault_state *self, const struct access *access,
		     enum pmu_register reg)
{
	return access->reg == reg && access->index == fault_last_counter(self);
}

bool on_any_cpu(const struct pmu_spec *spec)
{
	(void)spec;
	return true;
}

bool on_bare_metal(const struct pmu_spec *spec)
{
	return !has(spec, HAS_HYPERVISOR);
}

/* A CPU that is a guest only through an injected fault keeps its own noise, and gets no guest's. */
bool in_a_guest(const struct pmu_spec *spec)
{
	return has(spec, HAS_GUEST_IDENTITY);
}

bool is_intel_model(const struct pmu_spec *spec, const uint8_t *models)
{
	while (*models && *models != spec->model)
		models++;
	return *models && spec->family == FAMILY_P6 && !has(spec, HAS_ZHAOXIN);
}
