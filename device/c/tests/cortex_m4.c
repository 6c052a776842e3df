/* The tests on QEMU's MPS2 board with a Cortex-M4. They print and exit by Arm's semihosting. */
#include "test.h"

enum { WRITE_TEXT = 0x04, EXIT = 0x18, APPLICATION_EXIT = 0x20026, RUN_TIME_ERROR = 0x20023 };

#define PAINT UINT32_C(0xdeadbeef)
#define PAINTED_WORDS 512

extern uint8_t stack_top[];

static void ask_host(uint32_t operation, uintptr_t argument)
{
    register uint32_t r0 __asm__("r0") = operation;
    register uintptr_t r1 __asm__("r1") = argument;
    __asm__ volatile("bkpt 0xab" : "+r"(r0) : "r"(r1) : "memory");
}

void print(const char *text) { ask_host(WRITE_TEXT, (uintptr_t)text); }
void quit(bool passed) { ask_host(EXIT, passed ? APPLICATION_EXIT : RUN_TIME_ERROR); }

/* The compiler calls these for the tests' structs. `make size` shows that the library does not. */
void *memcpy(void *to, const void *from, size_t size) { return hb_copy(to, from, size), to; }

void *memset(void *bytes, int value, size_t size)
{
    while (size)
        ((uint8_t *)bytes)[--size] = (uint8_t)value;
    return bytes;
}

/* The stack that a month of reports did use, with the tests' own callbacks. */
static void measure_stack(void)
{
    static board own;
    static hb_config config;
    static hb_device device;
    static hb_slot slot;
    static uint8_t report[HB_REPORT_BYTES];
    volatile uint32_t *top;
    uint32_t used = PAINTED_WORDS;
    set_up(&own, &config, "signals");
    __asm__ volatile("mov %0, sp" : "=r"(top));
    for (int i = 1; i <= PAINTED_WORDS; i++)
        top[-i] = PAINT;
    hb_open(&device, &config);
    for (int64_t now = DAY_ONE; now < DAY_ONE + 30 * HB_DAY; now += HB_DAY)
        while (hb_due(&device, now, HOUR, &slot) == HB_OK) {
            hb_answer(&device, 72.5, 4000);
            hb_outbox(&device, now, 0, report);
            hb_acknowledge(&device, report);
        }
    while (top[-(int32_t)used] == PAINT)
        used--;
    print("stack used: "), print_number(4 * used), print(" bytes\n");
}

/* QEMU loads the whole image into zeroed RAM, so there is nothing to copy or clear. */
static void reset(void)
{
    run_quick_tests();
    measure_stack();
    quit(true);
}

static void fault(void) { CHECK(!"the processor runs without a fault"); }

__attribute__((section(".vectors"), used)) static const struct {
    void *stack;
    void (*handlers[3])(void);
} vectors = {stack_top, {reset, fault, fault}};
