/* Opens the ledger on standard input under the plan in plan.h, and ticks at the given time. Prints
 * the epsilon spent, the outbox and then the ledger, a line each. With no input, storage is blank. */
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "plan.h"

static uint8_t banks[2][HB_LEDGER_BYTES];

static bool draw(void *source, uint8_t *bytes, size_t size)
{
    return fread(bytes, 1, size, source) == size;
}

static bool store(void *source, bool write, unsigned bank, uint8_t *bytes, size_t size)
{
    (void)source;
    return memcpy(write ? banks[bank] : bytes, write ? bytes : banks[bank], size) != NULL;
}

static void print_hex(const uint8_t *bytes, size_t size)
{
    while (size--)
        printf("%02x", *bytes++);
    puts("");
}

int main(int count, char **arguments)
{
    hb_config config = {.plan = &hushbeat_plan, .random = draw, .storage = store};
    int64_t now = atoll(arguments[count - 1]);
    uint8_t report[HB_REPORT_BYTES];
    hb_device device;
    hb_status status;
    hb_slot slot;
    config.max_epsilon_per_day = HB_EPSILON(10);
    config.context = fopen("/dev/urandom", "rb");
    memcpy(banks[1], banks[0], fread(banks[0], 1, HB_LEDGER_BYTES, stdin));
    if (hb_open(&device, &config) != HB_OK)
        return 1;
    while (hb_due(&device, now, 0, &slot) == HB_OK)
        hb_answer(&device, 72, HB_NO_VALUE);
    hb_get_status(&device, now, 0, &status);
    printf("%g\n", (double)status.epsilon_spent / 1e9);
    for (unsigned i = 0; hb_outbox(&device, now, i, report) == HB_OK; i++)
        print_hex(report, sizeof report);
    print_hex(banks[0], HB_LEDGER_BYTES);
    return 0;
}
