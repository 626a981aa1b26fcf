/*
 * The one NMI handler of the experiments. An NMI does not say where it came from, and one may stand
 * for several sources, so each source is asked every time, as in Linux. Only the ledger's handler,
 * which has one source and must be short, takes the vector for itself.
 */
#pragma once

#include "lib/types.h"

/* A source serves whatever it has ready, and returns how many overflows or samples that was. */
typedef unsigned (*nmi_source)(void *context);

struct nmi_account {
	/* Runs with each empty NMI from the `empty_cap`th on, to mask what may be storming. */
	void (*silence)(void);
	unsigned empty_cap;

	volatile unsigned total;
	volatile unsigned empty;  /* NMIs that found no source */
	volatile unsigned shared; /* sources served during another's NMI */
};

/* Sources are asked in the order of their first call. A second call replaces the context. */
void nmi_listen(nmi_source source, void *context);

/* The account must live until nmi_close(). */
void nmi_keep_account(struct nmi_account *account);

/* Forgets the sources and the account. NMIs are strays again. */
void nmi_close(void);
