# Writes docs/checks.md from build/checks.tsv.
BEGIN {
	FS = "\t"
	title["selftest"] = "Self-tests"
	title["core"] = "The core PMU"
	title["registers"] = "Registers"
	title["counting"] = "Counting"
	title["interrupts"] = "Interrupts"
	title["units"] = "Other units"
	title["ibs"] = "AMD IBS"
	title["hazardous"] = "Last, because silicon may not recover"
	print "# The checks\n"
	print "`make docs` writes this page from the declarations in `tests/`. The checks run in this order."
	print "A requirement fails if the machine breaks it. An observation records figures and never fails."
	print "A self-test proves a part of pmuprobe. [How they measure](measurement.md) has the method.\n"
	print "SDM is Intel's Software Developer's Manual, and APM is AMD's Architecture Programmer's Manual."
}

$3 != group {
	group = $3
	print "\n## " title[group] "\n"
	print "| Check | Kind | What it shows | Promised by |"
	print "|---|---|---|---|"
}

{ print "| `" $1 "` | " $2 " | " $4 " | " $5 " |" }
