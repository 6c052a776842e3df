/* A fleet of devices on the plan in plan.h, which use the library as firmware would.
 *
 *     fleet DEVICES START COHORT OFFSET MASK [VALUE OTHER]...
 *
 * Each device wakes at the end of the period that begins at START, and writes its reports to
 * standard output, followed by a report's worth of zeros. Each question has its VALUE and OTHER.
 * Every random byte is ANDed with MASK, so anything but 255 is a biased source.
 */
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "plan.h"

static uint8_t banks[2][HB_LEDGER_BYTES], mask;

static bool draw(void *source, uint8_t *bytes, size_t size)
{
    bool read = fread(bytes, 1, size, source) == size;
    while (size)
        bytes[--size] &= mask;
    return read;
}

static bool store(void *source, bool write, unsigned bank, uint8_t *bytes, size_t size)
{
    (void)source;
    return memcpy(write ? banks[bank] : bytes, write ? bytes : banks[bank], size) != NULL;
}

static void require(hb_result result, hb_result wanted)
{
    if (result != wanted)
        exit(10 + result);
}

int main(int count, char **arguments)
{
    hb_config config = {.plan = &hushbeat_plan, .random = draw, .storage = store};
    int32_t offset = atoi(arguments[4]);
    int64_t end = atoll(arguments[2]) + hushbeat_plan.period - offset;
    if (count != 6 + 2 * hushbeat_plan.question_count)
        return 1;
    config.since = (uint32_t)atoll(arguments[2]);
    config.cohort = atoi(arguments[3]);
    config.max_epsilon_per_day = UINT64_MAX;
    config.context = fopen("/dev/urandom", "rb");
    mask = (uint8_t)atoi(arguments[5]);
    for (long devices = atol(arguments[1]); devices; devices--) {
        uint8_t report[HB_REPORT_BYTES];
        hb_device device;
        hb_result result;
        hb_slot slot;
        memset(banks, 0xff, sizeof banks);
        require(hb_open(&device, &config), HB_OK);
        while ((result = hb_due(&device, end, offset, &slot)) == HB_OK) {
            char **given = arguments + 6 + 2 * (slot.question - hushbeat_plan.questions);
            require(hb_answer(&device, atof(given[0]), atof(given[1])), HB_OK);
            require(hb_outbox(&device, end, 0, report), HB_OK);
            fwrite(report, sizeof report, 1, stdout);
            require(hb_acknowledge(&device, report), HB_OK);
        }
        require(result, HB_NOTHING);
        fwrite(memset(report, 0, sizeof report), sizeof report, 1, stdout);
    }
    return 0;
}
