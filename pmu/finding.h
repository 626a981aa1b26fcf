/* The name of a fault or trait that the host tool can explain. */
#pragma once

struct finding_id {
	const char *name; /* NULL for none */
};

/* Each name also goes in the section .findings, and the link fails unless findings.toml has it. */
#define FINDING(literal) \
	({ \
		__asm__(".pushsection .findings, \"\"\n.ascii \"" literal "\\n\"\n.popsection"); \
		(struct finding_id){literal}; \
	})
