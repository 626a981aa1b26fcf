# The emulated PMU, which QEMU runs as its firmware. It shares only lib/ with the kernel.
EMULATOR_FOLDERS := $(addprefix tools/emulator/,chips faults machine model x86)
EMULATOR_C := $(sort $(shell find $(EMULATOR_FOLDERS) -name '*.c'))
EMULATOR_SOURCES := $(EMULATOR_C) $(wildcard tools/emulator/machine/*.S) lib/format.c
EMULATOR_FLAGS := -std=gnu11 -I. -ffreestanding -mgeneral-regs-only -mno-red-zone
# Each VM exit empties QEMU's caches, so an exit's cost follows the number of jumps and pages on its
# way. Hence link-time optimisation, and no REP strings, which -icount runs a byte at a time.
EMULATOR_CODE := -O2 -g -flto -fno-pie -fno-stack-protector -fcf-protection=none \
	-fno-strict-aliasing -fno-asynchronous-unwind-tables -mstringop-strategy=unrolled_loop
EMULATOR_OBJECTS := $(EMULATOR_SOURCES:%=$(BUILD)/emulator/%.o) $(BUILD)/emulator/lib/string.c.o

# The compiler may add calls to these functions after link-time optimisation.
$(BUILD)/emulator/lib/string.c.o: EMULATOR_CODE += -fno-lto

$(BUILD)/emulator/%.o: % mk/emulator.mk
	@mkdir -p $(@D)
	$(CC) $(EMULATOR_FLAGS) $(EMULATOR_CODE) $(WARNINGS) -MMD -MP -c -o $@ $<

$(BUILD)/emulator.elf: $(EMULATOR_OBJECTS) tools/emulator/linker.ld
	$(CC) $(EMULATOR_FLAGS) $(EMULATOR_CODE) $(WARNINGS) -flto-partition=one -nostdlib -static \
		-no-pie -T tools/emulator/linker.ld -Wl,--build-id=none,--no-warn-rwx-segments \
		-o $@ $(EMULATOR_OBJECTS)

# The emulator's two companions: QEMU's plugin, and the first program of an emulated Linux.
PLUGIN_C := $(wildcard tools/emulator/plugin/*.c)
INIT_C := $(wildcard tools/emulator/init/*.c)
COMPANION_FLAGS := -std=gnu11 -I. -D_GNU_SOURCE
COMPANION_HEADERS := $(wildcard $(addprefix tools/emulator/,*.h init/*.h model/spec.h plugin/*.h x86/*.h))

PLUGINS := $(BUILD)/emulator-plugin.so $(BUILD)/emulator-plugin-7.so

$(BUILD)/emulator-plugin-7.so: COMPANION_FLAGS += -DAPI_7
$(PLUGINS): $(PLUGIN_C) $(addprefix tools/emulator/x86/,decode.c operands.c) $(COMPANION_HEADERS)
	@mkdir -p $(@D)
	$(CC) $(COMPANION_FLAGS) $(WARNINGS) -O2 -flto -shared -fpic -fvisibility=hidden -s \
		-o $@ $(filter %.c,$^)

$(BUILD)/emulator-init: $(INIT_C) $(COMPANION_HEADERS)
	@mkdir -p $(@D)
	$(CC) $(COMPANION_FLAGS) $(WARNINGS) -O2 -static -s -o $@ $(INIT_C)

all: $(BUILD)/emulator.elf $(PLUGINS) $(BUILD)/emulator-init

-include $(EMULATOR_OBJECTS:.o=.d)
$(eval $(call lint_c,emulator,$(EMULATOR_C),$(EMULATOR_FLAGS)))
$(eval $(call lint_c,companions,$(PLUGIN_C) $(INIT_C),$(COMPANION_FLAGS)))
