#include "test.h"

/* SplitMix64. A real device needs a cryptographic source. */
uint32_t board_draw(board *own)
{
    uint64_t z = own->seed += UINT64_C(0x9e3779b97f4a7c15);
    z = (z ^ z >> 30) * UINT64_C(0xbf58476d1ce4e5b9);
    z = (z ^ z >> 27) * UINT64_C(0x94d049bb133111eb);
    return (uint32_t)(z >> 32);
}

static bool draw(void *context, uint8_t *bytes, size_t size)
{
    board *own = context;
    for (size_t i = 0; i < size; i++)
        bytes[i] = (uint8_t)board_draw(own);
    return ++own->draws != own->failing_draw;
}

/* As a struct, a bank is copied in one go. */
typedef struct {
    uint8_t bytes[HB_LEDGER_BYTES];
} whole;

static bool store(void *context, bool write, unsigned bank, uint8_t *bytes, size_t size)
{
    board *own = context;
    uint8_t *stored = own->banks[bank];
    CHECK(bank < 2 && size == HB_LEDGER_BYTES);
    if (!write) {
        *(whole *)bytes = *(whole *)stored;
        return !own->unreadable;
    }
    if (++own->writes != own->failing_write) {
        if (!own->forgetful[bank])
            *(whole *)stored = *(whole *)bytes;
        return true;
    }
    hb_copy(stored, bytes, own->torn_at);
    for (size_t i = own->torn_at; i < size && own->tear != KEEP_REST; i++)
        stored[i] = own->tear == ERASE_REST ? 0xff : (uint8_t)board_draw(own);
    return false;
}

void set_up(board *own, hb_config *config, const char *plan)
{
    hb_clear(own, sizeof *own);
    hb_clear(config, sizeof *config);
    config->plan = plan_named(plan);
    config->max_epsilon_per_day = HB_EPSILON(20);
    config->since = (uint32_t)DAY_ONE;
    config->random = draw;
    config->storage = store;
    config->context = own;
}

hb_result answer_all(hb_device *device, int64_t now, int32_t utc_offset)
{
    hb_slot slot;
    hb_result result;
    while ((result = hb_due(device, now, utc_offset, &slot)) == HB_OK)
        if ((result = hb_answer(device, 72, 40)) != HB_OK)
            break;
    return result == HB_NOTHING ? HB_OK : result;
}

unsigned outbox_size(hb_device *device, int64_t now)
{
    uint8_t report[HB_REPORT_BYTES];
    unsigned size = 0;
    while (hb_outbox(device, now, size, report) == HB_OK)
        size++;
    return size;
}

hb_status status_of(hb_device *device, int64_t now, int32_t utc_offset)
{
    hb_status status;
    CHECK(hb_get_status(device, now, utc_offset, &status) == HB_OK);
    return status;
}
