#include "pmu/bare/nmi.h"

#include "arch/x86/interrupts.h"
#include "arch/x86/percpu.h"
#include "pmu/units.h"

struct dispatcher {
	struct {
		nmi_source serve;
		void *context;
	} sources[UNIT_KINDS]; /* No unit needs more than one source. */
	struct nmi_account *account;
};

static PER_CPU(struct dispatcher, dispatcher);

static void dispatch(struct trap_frame *frame)
{
	const struct dispatcher *state = this_cpu(dispatcher);
	struct nmi_account *account = state->account;
	unsigned served = 0;

	(void)frame;
	for (unsigned i = 0; i < UNIT_KINDS && state->sources[i].serve; i++)
		served += state->sources[i].serve(state->sources[i].context);
	if (!account)
		return;
	account->total++;
	if (served)
		account->shared += served - 1;
	else if (++account->empty >= account->empty_cap)
		account->silence();
}

void nmi_listen(nmi_source source, void *context)
{
	struct dispatcher *state = this_cpu(dispatcher);
	unsigned i = 0;

	while (state->sources[i].serve && state->sources[i].serve != source)
		i++;
	/* The context is stored first, since an NMI may come between the two stores. */
	state->sources[i].context = context;
	__atomic_store_n(&state->sources[i].serve, source, __ATOMIC_RELEASE);
	set_handler(VECTOR_NMI, dispatch);
}

void nmi_keep_account(struct nmi_account *account)
{
	this_cpu(dispatcher)->account = account;
}

void nmi_close(void)
{
	set_handler(VECTOR_NMI, NULL);
	*this_cpu(dispatcher) = (struct dispatcher){0};
}
