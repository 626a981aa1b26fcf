# pmuprobe-linux: the portable checks, with the perf driver, as one static program.
LINUX_SOURCES := $(sort $(wildcard $(addsuffix /*.[cS],linux tests tests/perf harness \
	harness/answer pmu pmu/perf)) $(filter-out lib/string.c,$(wildcard lib/*.c)))
LINUX_OBJECTS := $(LINUX_SOURCES:%=$(BUILD)/linux/%.o) $(BUILD)/linux/$(BUILD)/knowledge.c.o

LINUX_FLAGS := -std=gnu11 -I. -D_GNU_SOURCE -march=x86-64 -fno-strict-aliasing \
	-fmacro-prefix-map=tests/perf/=tests/
LINUX_BUILD_FLAGS := -O2 -ffile-prefix-map="$$PWD"=. -Wa,--noexecstack -MMD -MP

all: $(BUILD)/pmuprobe-linux

$(BUILD)/pmuprobe-linux: $(LINUX_OBJECTS) $(BUILD)/linux/objects.stamp $(FINDINGS)
	@echo "LD $@"
	@$(CC) -static -pthread -s -o $@ $(LINUX_OBJECTS)
	@$(CHECK_FINDINGS)

$(BUILD)/linux/%.o: % mk/linux.mk
	@mkdir -p $(@D)
	@$(CC) $(LINUX_FLAGS) $(LINUX_BUILD_FLAGS) $(WARNINGS) -c -o $@ $<

$(BUILD)/linux/harness/version.c.o: LINUX_FLAGS += $(VERSION_FLAGS)
$(BUILD)/linux/harness/version.c.o: $(BUILD)/kernel/version.stamp

$(BUILD)/linux/objects.stamp: STAMP := $(LINUX_OBJECTS)

-include $(LINUX_OBJECTS:.o=.d)
$(eval $(call lint_c,linux,$(filter linux/% tests/perf/% pmu/perf/%,$(LINUX_SOURCES)),$(LINUX_FLAGS)))

# The tests run these programs.
LINUX_TEST_SOURCES := $(wildcard selftest/data/linux/*.c)

$(BUILD)/linux-tests/known_work: LINUX_FLAGS += -nostdlib -Wl,--entry=main
$(BUILD)/linux-tests/%: selftest/data/linux/%.c
	@mkdir -p $(@D)
	@$(CC) $(LINUX_FLAGS) $(WARNINGS) -O2 -static -s -o $@ $<

$(eval $(call lint_c,linux-tests,$(LINUX_TEST_SOURCES),$(LINUX_FLAGS)))
