# The checks' declarations as a table, in running order, and the page of docs made from it.
all: $(BUILD)/checks.tsv

$(BUILD)/checks.tsv: $(BUILD)/pmuprobe.elf
	@objcopy --dump-section .catalog=$@.unsorted $< $@.elf
	@LC_ALL=C sort -k1,1n -k2,2 -k3,3n $@.unsorted | cut -f4- >$@
	@rm $@.unsorted $@.elf

$(BUILD)/checks.md: $(BUILD)/checks.tsv tools/checks_page.awk
	awk -f tools/checks_page.awk $< >$@

.PHONY: docs
docs: $(BUILD)/checks.md
	cp $< docs/checks.md
