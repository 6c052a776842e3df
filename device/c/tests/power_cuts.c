/* The power is cut at each byte of each write in a device's life, and the device starts again.
 *
 * A witness outside it keeps every report that was ever offered. After each cut no window may have
 * two reports, no period more than the plan's number, and the ledger must have paid for each
 * period exactly once.
 */
#include "test.h"

#define PLAN "example" /* two reports a day */

typedef enum { OPEN, TICK, SEND, WITHDRAW, REJOIN } action;

static const struct {
    action action;
    int hour;
} life[] = {
    {OPEN, 0}, {TICK, 0}, {TICK, 24}, {SEND, 24}, {WITHDRAW, 25}, {REJOIN, 26}, {TICK, 48},
};

typedef struct {
    board board;
    hb_device device;
    uint8_t reports[8][HB_REPORT_BYTES];
    unsigned count;
} world;

static world real;
static hb_config config;
static hb_plan plan;

static void witness(const uint8_t *report)
{
    uint64_t window = hb_big_endian(report + 5, 4), windows = plan.period / plan.window;
    unsigned in_period = 1;
    for (unsigned i = 0; i < real.count; i++) {
        uint64_t earlier = hb_big_endian(real.reports[i] + 5, 4);
        if (hb_equal(real.reports[i], report, HB_REPORT_BYTES))
            return;
        CHECK(earlier != window);
        in_period += earlier / windows == window / windows;
    }
    CHECK(in_period <= plan.reports && real.count < HB_COUNT(real.reports));
    hb_copy(real.reports[real.count++], report, HB_REPORT_BYTES);
}

static hb_result offer(int64_t now, bool acknowledge)
{
    uint8_t report[HB_REPORT_BYTES];
    hb_result result;
    for (unsigned i = 0; (result = hb_outbox(&real.device, now, i, report)) == HB_OK;) {
        witness(report);
        if (!acknowledge)
            i++;
        else if ((result = hb_acknowledge(&real.device, report)) != HB_OK)
            break;
    }
    return result == HB_NOTHING ? HB_OK : result;
}

static hb_result take(size_t step)
{
    int64_t now = DAY_ONE + life[step].hour * HOUR;
    hb_result result;
    switch (life[step].action) {
    case OPEN:
        return hb_open(&real.device, &config);
    case TICK:
        result = answer_all(&real.device, now, 0);
        return result == HB_OK ? offer(now, false) : result;
    case SEND:
        return offer(now, true);
    case WITHDRAW:
        return hb_withdraw(&real.device);
    default:
        return hb_rejoin(&real.device, now, 0);
    }
}

static void fail_at(uint32_t write, size_t byte, tear how)
{
    real.board.failing_write = write;
    real.board.torn_at = byte;
    real.board.tear = how;
}

/* Each time it starts it sends what it has, and then one bank decays or the mending is cut too. */
static void recover(size_t step, uint32_t variant)
{
    int64_t now = DAY_ONE + life[step].hour * HOUR;
    real.board.seed += variant; /* so that a second draw would differ from the first */
    if (variant % 4 == 1) {
        fail_at(real.board.writes + 1, board_draw(&real.board) % HB_LEDGER_BYTES, GARBLE_REST);
        hb_open(&real.device, &config);
        real.board.failing_write = 0;
    }
    if (variant % 4 != 2 || step == 0) /* or else the write only failed, and it carries on */
        CHECK(hb_open(&real.device, &config) == HB_OK);
    CHECK(offer(now, false) == HB_OK);
    if (variant % 4 == 3) {
        real.board.banks[variant / 4 % 2][variant % HB_LEDGER_BYTES] ^= 1;
        CHECK(hb_open(&real.device, &config) == HB_OK);
    }
    CHECK(take(step) == HB_OK);
}

void test_power_cuts(size_t stride)
{
    static world before, after;
    uint32_t cuts = 0;
    hb_clear(&real, sizeof real);
    set_up(&real.board, &config, PLAN);
    plan = *config.plan;
    plan.last_allowance = 3 * HB_DAY; /* so that no report is out of sight before the end */
    config.plan = &plan;
    for (size_t step = 0; step < HB_COUNT(life); step++) {
        before = real;
        CHECK(take(step) == HB_OK);
        after = real;
        for (uint32_t write = before.board.writes + 1; write <= after.board.writes; write++)
            for (size_t byte = write % stride; byte <= HB_LEDGER_BYTES; byte += stride)
                for (int how = KEEP_REST; how <= ERASE_REST; how++) {
                    real = before;
                    fail_at(write, byte, (tear)how);
                    CHECK(take(step) == HB_STORAGE_FAILED);
                    recover(step, cuts++ / 2 + (uint32_t)how + write);
                    CHECK(real.count == after.count);
                    CHECK(real.device.ledger.epsilon == after.device.ledger.epsilon);
                    CHECK(real.device.ledger.spent_until == after.device.ledger.spent_until);
                    CHECK(real.device.ledger.withdrawn == after.device.ledger.withdrawn);
                }
        real = after;
    }
    CHECK(real.count == 2 && real.device.ledger.epsilon == 3 * plan.epsilon);
    report_passed("power cuts", cuts);
}
