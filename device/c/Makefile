# make             build/libhushbeat.a, with $(CC)
# make test        the vectors and guards, under the address and undefined-behaviour sanitizers
# make power-cuts  a cut at every byte of every write; `make test` tries every 149th
# make qemu        what `make test` runs, on a Cortex-M4. Needs arm-none-eabi-gcc and qemu-system-arm
# make size        fails unless the library fits in 16 KB of flash and 1 KB of RAM on a Cortex-M4

BUILD ?= build
VECTORS ?= ../../schemas/hushbeat_schemas/vectors
CFLAGS ?= -O2
ARM ?= arm-none-eabi-
QEMU ?= qemu-system-arm

STRICT = -std=c99 -pedantic -Wall -Wextra -Wshadow -Wconversion -Iinclude
SANITIZE = -Og -fsanitize=address,undefined,float-cast-overflow -fno-sanitize-recover=all
CORTEX_M4 = -Os -mcpu=cortex-m4 -mthumb -ffreestanding -nostdlib -Werror
# The most stack that libgcc's routines for doubles and 64-bit division take.
RUNTIME_STACK = 56

SOURCES = $(wildcard src/*.c)
HEADERS = include/hushbeat.h src/internal.h
TESTS = $(addprefix tests/,test.c json.c board.c answers.c scenarios.c guards.c power_cuts.c)
VECTOR_BYTES = $(addprefix $(BUILD)/,device.bytes answers.bytes ledger.bytes)
TEST_INPUTS = $(TESTS) $(wildcard tests/*.h) $(VECTOR_BYTES)
ARM_OBJECTS = $(SOURCES:src/%.c=$(BUILD)/cortex-m4/%.o)

.PHONY: all test power-cuts qemu size clean
.DELETE_ON_ERROR:

all: $(BUILD)/libhushbeat.a

test: $(BUILD)/sanitized-tests
	$<

power-cuts: $(BUILD)/tests
	$< --power-cuts

qemu: $(BUILD)/cortex-m4/tests.elf
	$(QEMU) -machine mps2-an386 -display none -monitor none -serial none -semihosting -kernel $<

size: $(BUILD)/cortex-m4/footprint.elf
	@$(ARM)size $< | awk -v runtime=$(RUNTIME_STACK) -f tests/footprint.awk $(ARM_OBJECTS:.o=.ci) -

clean:
	rm -rf $(BUILD)

$(BUILD)/libhushbeat.a: $(SOURCES:src/%.c=$(BUILD)/%.o)
	$(AR) rcs $@ $^

$(BUILD)/%.o: src/%.c $(HEADERS)
	@mkdir -p $(@D)
	$(CC) $(STRICT) $(CFLAGS) -c $< -o $@

$(BUILD)/%.bytes: $(VECTORS)/%.json
	@mkdir -p $(@D)
	od -An -v -tu1 $< | sed 's/[0-9][0-9]*/&,/g' > $@

$(BUILD)/sanitized-tests: $(SOURCES) $(HEADERS) $(TEST_INPUTS) tests/host.c
	$(CC) $(STRICT) $(SANITIZE) -I$(BUILD) $(SOURCES) $(TESTS) tests/host.c -o $@

$(BUILD)/tests: $(BUILD)/libhushbeat.a $(TEST_INPUTS) tests/host.c
	$(CC) $(STRICT) -I$(BUILD) $(TESTS) tests/host.c $< -o $@

$(BUILD)/cortex-m4/%.o: src/%.c $(HEADERS)
	@mkdir -p $(@D)
	$(ARM)gcc $(STRICT) $(CORTEX_M4) -fcallgraph-info=su -c $< -o $@

$(BUILD)/cortex-m4/tests.elf: $(ARM_OBJECTS) $(TEST_INPUTS) tests/cortex_m4.c tests/cortex_m4.ld
	$(ARM)gcc $(STRICT) $(CORTEX_M4) -O0 -I$(BUILD) -T tests/cortex_m4.ld \
	    $(ARM_OBJECTS) $(TESTS) tests/cortex_m4.c -lgcc -o $@

# Every function of the library, with no C library to link against.
$(BUILD)/cortex-m4/footprint.elf: $(ARM_OBJECTS) tests/footprint.c
	$(ARM)gcc $(STRICT) $(CORTEX_M4) -Wl,--entry=hb_open $^ -lgcc -o $@
