/* What has no counterpart in the Python device: false plans, failing callbacks and fixed room. */
#include "test.h"

#define TOTAL (UINT64_C(1) << 48)

static board own;
static hb_config config;
static hb_device device;
static hb_plan plan;
static hb_question question;
static hb_slot slot;
static uint8_t report[HB_REPORT_BYTES], again[HB_REPORT_BYTES];

static int64_t at(int hour) { return DAY_ONE + (int64_t)hour * HOUR; }
static uint64_t spent(void) { return status_of(&device, at(0), 0).epsilon_spent; }

/* A device on a copy of a plan, for the test to change. The copy has the first question alone. */
static void prepare(const char *name)
{
    set_up(&own, &config, name);
    plan = *config.plan;
    question = *plan.questions;
    plan.questions = &question;
    plan.question_count = 1;
    config.plan = &plan;
}

static void begin(const char *name)
{
    prepare(name);
    CHECK(hb_open(&device, &config) == HB_OK);
}

static void begin_with_a_report(void)
{
    begin("daily");
    CHECK(answer_all(&device, at(12), 0) == HB_OK);
    CHECK(hb_outbox(&device, at(12), 0, report) == HB_OK);
}

static bool passes(uint64_t likely, uint64_t epsilon, uint16_t reports)
{
    uint64_t runs[4];
    hb_table table = {runs, 4, 2, 2};
    runs[0] = runs[3] = HB_RUN(1, likely);
    runs[1] = runs[2] = HB_RUN(1, TOTAL - likely);
    return hb_table_within(&table, epsilon, reports);
}

/* Each weight is the floor of 2^48 e^x / (1 + e^x), worked out to 80 digits. */
static void a_table_one_unit_over_its_epsilon_is_refused(void)
{
    static const struct {
        uint64_t epsilon, likely;
        uint16_t reports;
    } limits[] = {
        {HB_EPSILON(0.001), UINT64_C(140807857093641), 1},
        {HB_EPSILON(1), UINT64_C(205774696394005), 1},
        {HB_EPSILON(4), UINT64_C(222756896339913), 3},
        {HB_EPSILON(10), UINT64_C(141226158226042), 1440},
        {HB_EPSILON(30), UINT64_C(281474976710629), 1},
    };
    for (size_t i = 0; i < HB_COUNT(limits); i++) {
        CHECK(passes(limits[i].likely, limits[i].epsilon, limits[i].reports));
        CHECK(!passes(limits[i].likely + 1, limits[i].epsilon, limits[i].reports));
    }
    CHECK(passes(TOTAL - 1, UINT64_MAX, 1440));
}

static void a_plan_that_understates_its_cost_is_refused(void)
{
    prepare("daily");
    plan.epsilon--;
    CHECK(hb_open(&device, &config) == HB_BAD_PLAN);
    CHECK(hb_due(&device, at(12), 0, &slot) == HB_BAD_CONFIG && own.writes == 0);
    config.previous_plan = &plan;
    config.plan = plan_named("daily");
    CHECK(hb_open(&device, &config) == HB_BAD_PLAN);
    prepare("daily");
    plan.period /= 2, plan.window /= 2;
    config.max_epsilon_per_day = 2 * plan.epsilon - 1;
    CHECK(hb_open(&device, &config) == HB_OVER_CAP);
}

static void a_malformed_plan_is_refused(void)
{
    static const double falling[] = {2, 1}, thin[] = {0, 1, 1, 2, 3, 4, 5, 6, 7, 8};
    static uint64_t runs[64];
    for (int fault = 0; fault < 14; fault++) {
        prepare("signals");
        hb_copy(runs, question.table.runs, 8 * question.table.run_count);
        question.table.runs = runs;
        CHECK(hb_open(&device, &config) == HB_OK);
        switch (fault) {
        case 0: runs[0]--; break;
        case 1: runs[0] += UINT64_C(1) << 56; break;
        case 2: question.table.run_count--; break;
        case 3: question.table.symbols = 0; break;
        case 4: question.point_count--; break;
        case 5: question.points = falling; break;
        case 6: question.points = thin; break;
        case 7: question.weight = 0; break;
        case 8: question.kind = HB_CATEGORY; break;
        case 9: plan.window = 0; break;
        case 10: plan.period++; break;
        case 11: plan.reports = 0; break;
        case 12: plan.east++; break;
        default: plan.question_count = 0;
        }
        CHECK(hb_open(&device, &config) == HB_BAD_PLAN);
    }
}

static void cohorts_are_found_by_name(void)
{
    static const char *const south[] = {"south", "40-64"}, *const west[] = {"west", "65+"};
    static const char *const zurich[] = {"Z\303\274rich, 65+"}, *const none[] = {NULL, "65+"};
    hb_dimension dimensions[2];
    CHECK(hb_cohort(plan_named("example"), zurich) == 1);
    prepare("signals");
    CHECK(hb_cohort(&plan, south) == 4);
    CHECK((config.cohort = hb_cohort(&plan, west)) == -1);
    CHECK(hb_open(&device, &config) == HB_BAD_CONFIG);
    config.cohort = 6;
    CHECK(hb_open(&device, &config) == HB_BAD_CONFIG);
    hb_copy(dimensions, plan.dimensions, sizeof dimensions);
    dimensions[0].catch_all = 1;
    plan.dimensions = dimensions;
    CHECK(hb_cohort(&plan, west) == 5 && hb_cohort(&plan, none) == 5);
}

static void every_value_has_a_row(void)
{
    static const char *const names[] = {"attributes", "signals", "learned", "listed"};
    double values[] = {0, 0, 0, -0.0, 5e-324, -1, 0.5, 255.5, 4294967296.0, 1.7e308, -1.7e308};
    values[0] = HB_NO_VALUE, values[1] = values[9] * 2, values[2] = -values[1];
    for (size_t name = 0; name < HB_COUNT(names); name++)
        for (unsigned number = 0; number < plan_named(names[name])->question_count; number++)
            for (size_t i = 0; i < 2 * HB_COUNT(values) * HB_COUNT(values); i++) {
                const hb_question *asked = &plan_named(names[name])->questions[number];
                uint64_t draw = i % 2 * ((UINT64_C(1) << 53) - 1);
                CHECK(row_of(asked, values[i / 2 % HB_COUNT(values)],
                             values[i / 2 / HB_COUNT(values)], draw, draw) < asked->table.rows);
            }
}

static void a_failed_draw_changes_nothing(void)
{
    static uint8_t before[sizeof own.banks];
    uint32_t failures = 0;
    for (uint32_t failing = 1; failures == failing - 1; failing++) {
        hb_result result = HB_OK;
        begin("daily");
        own.failing_draw = failing;
        for (bool answering = false; result == HB_OK; answering = !answering) {
            hb_copy(before, own.banks, sizeof before);
            result = answering ? hb_answer(&device, 72, 0) : hb_due(&device, at(24), 0, &slot);
        }
        failures += result == HB_RANDOM_FAILED;
        CHECK(hb_equal(before, own.banks, sizeof before));
        CHECK(answer_all(&device, at(24), 0) == HB_OK);
        CHECK(outbox_size(&device, at(24)) == 2 && spent() == HB_EPSILON(2));
    }
    CHECK(failures >= 8);
}

static bool count_up(void *context, uint8_t *bytes, size_t size)
{
    hb_clear(bytes, size);
    bytes[size - 1] = (*(uint8_t *)context)++;
    return true;
}

static bool stick(void *context, uint8_t *bytes, size_t size)
{
    for ((void)context; size; size--)
        *bytes++ = 0xff;
    return true;
}

/* Over every value of the source's last byte, each outcome comes up equally often. */
static void draws_below_a_bound_are_unbiased(void)
{
    uint8_t counter = 0;
    uint32_t draw;
    config.random = count_up;
    config.context = &counter;
    for (uint32_t i = 0; i < 2 * 96; i++)
        CHECK(hb_below(&config, 96, &draw) && draw == i % 96);
    config.random = stick;
    CHECK(!hb_below(&config, 96, &draw));
}

static void the_randomness_used_does_not_depend_on_the_answer(void)
{
    uint64_t seeds[2];
    for (int i = 0; i < 2; i++) {
        begin("signals");
        CHECK(hb_due(&device, at(24), 0, &slot) == HB_OK);
        CHECK(hb_answer(&device, i ? HB_NO_VALUE : 61.5, 0) == HB_OK);
        seeds[i] = own.seed;
    }
    CHECK(seeds[0] == seeds[1]);
}

static void a_slot_is_answered_once(void)
{
    begin("daily");
    CHECK(hb_answer(&device, 72, 0) == HB_NOTHING);
    CHECK(hb_due(&device, at(24), 0, &slot) == HB_OK);
    CHECK(slot.start == at(0) && slot.end == at(12) && slot.question == &question);
    CHECK(hb_answer(&device, 72, 0) == HB_OK);
    CHECK(hb_answer(&device, 72, 0) == HB_NOTHING && outbox_size(&device, at(24)) == 1);
    CHECK(hb_due(&device, at(24), 0, &slot) == HB_OK && hb_withdraw(&device) == HB_OK);
    CHECK(hb_answer(&device, 72, 0) == HB_NOTHING);
}

static void decay_in_one_bank_is_mended_and_in_both_stops_the_device(void)
{
    begin_with_a_report();
    for (size_t byte = 0; byte < HB_LEDGER_BYTES; byte++) {
        uint8_t bit = (uint8_t)(1 << byte % 8);
        own.banks[byte % 2][byte] ^= bit;
        CHECK(hb_outbox(&device, at(12), 0, again) == HB_OK);
        CHECK(hb_equal(report, again, sizeof report));
        CHECK(hb_equal(own.banks[0], own.banks[1], HB_LEDGER_BYTES));
        own.banks[0][byte] ^= bit, own.banks[1][byte] ^= bit;
        CHECK(hb_due(&device, at(48), 0, &slot) == HB_LEDGER_DAMAGED);
        own.banks[0][byte] ^= bit, own.banks[1][byte] ^= bit;
    }
}

static void a_ledger_that_is_erased_or_replaced_stops_a_running_device(void)
{
    static board older;
    begin_with_a_report();
    older = own;
    CHECK(answer_all(&device, at(24), 0) == HB_OK);
    own = older;
    CHECK(hb_due(&device, at(24), 0, &slot) == HB_LEDGER_DAMAGED);
    hb_clear(own.banks, sizeof own.banks);
    CHECK(hb_due(&device, at(24), 0, &slot) == HB_LEDGER_DAMAGED);
}

static void half_a_ledger_does_not_pay_for_the_present_period(void)
{
    begin_with_a_report();
    own.banks[0][9] ^= 1;
    hb_clear(own.banks[1], HB_LEDGER_BYTES);
    CHECK(hb_open(&device, &config) == HB_OK && answer_all(&device, at(36), 0) == HB_OK);
    CHECK(outbox_size(&device, at(36)) == 0 && spent() == 0);
}

static void storage_that_cannot_be_read_or_keeps_nothing_lets_no_report_out(void)
{
    begin("daily");
    own.unreadable = true;
    CHECK(hb_open(&device, &config) == HB_STORAGE_FAILED && own.writes == 2);
    begin("daily");
    own.forgetful[0] = own.forgetful[1] = true;
    CHECK(answer_all(&device, at(12), 0) == HB_LEDGER_DAMAGED);
    CHECK(outbox_size(&device, at(12)) == 0);
}

/* As a write-protected page does. If the other bank were then torn, this one would pay again. */
static void a_bank_that_keeps_its_old_bytes_lets_no_report_out(void)
{
    for (unsigned bank = 0; bank < 2; bank++) {
        begin("daily");
        own.forgetful[bank] = true;
        CHECK(answer_all(&device, at(12), 0) == HB_STORAGE_FAILED);
        CHECK(hb_outbox(&device, at(12), 0, report) == HB_STORAGE_FAILED);
        own.forgetful[bank] = false;
        CHECK(answer_all(&device, at(12), 0) == HB_OK);
        CHECK(outbox_size(&device, at(12)) == 1 && spent() == HB_EPSILON(1));
    }
}

static void a_withdrawal_that_is_not_stored_is_not_reported_as_saved(void)
{
    begin_with_a_report();
    own.forgetful[0] = own.forgetful[1] = true;
    CHECK(hb_withdraw(&device) != HB_OK);
}

static void a_withdrawal_that_is_not_saved_stops_the_device_all_the_same(void)
{
    begin_with_a_report();
    own.failing_write = own.writes + 1;
    CHECK(hb_withdraw(&device) == HB_STORAGE_FAILED);
    CHECK(outbox_size(&device, at(12)) == 0);
    CHECK(hb_open(&device, &config) == HB_OK);
    CHECK(status_of(&device, at(12), 0).state == HB_WITHDRAWN);
    for (size_t i = 0; i + 16 <= sizeof own.banks; i++)
        CHECK(!hb_equal((uint8_t *)own.banks + i, report + 9, 16));
}

static void an_idle_tick_writes_nothing(void)
{
    uint32_t writes;
    begin_with_a_report();
    writes = own.writes;
    CHECK(hb_open(&device, &config) == HB_OK && answer_all(&device, at(13), 0) == HB_OK);
    CHECK(outbox_size(&device, at(13)) == 1 && own.writes == writes);
}

static void a_clock_beyond_2100_is_unset(void)
{
    static const int64_t times[] = {INT64_MIN, -1, UINT32_MAX, 1000 * DAY_ONE, INT64_MAX};
    begin("local");
    for (size_t i = 0; i < HB_COUNT(times); i++) {
        CHECK(hb_due(&device, times[i], INT32_MAX, &slot) == HB_NOTHING);
        CHECK(status_of(&device, times[i], INT32_MIN).state == HB_CLOCK_UNSET && spent() == 0);
    }
}

static void a_backlog_waits_for_room_and_loses_nothing(void)
{
    uint32_t window = (uint32_t)(DAY_ONE / (12 * HOUR));
    prepare("daily");
    plan.last_allowance = 30 * HB_DAY;
    CHECK(hb_open(&device, &config) == HB_OK && answer_all(&device, at(480), 0) == HB_OK);
    CHECK(outbox_size(&device, at(480)) == HB_OUTBOX_REPORTS);
    while (hb_outbox(&device, at(480), 0, report) == HB_OK) {
        CHECK(hb_big_endian(report + 5, 4) == window++);
        CHECK(hb_acknowledge(&device, report) == HB_OK && answer_all(&device, at(480), 0) == HB_OK);
    }
    CHECK(window == at(480) / (12 * HOUR) && spent() == HB_EPSILON(21));
}

static void slots_are_answered_only_under_the_plan_that_paid(void)
{
    for (int twin = 0; twin < 2; twin++) {
        begin("daily");
        CHECK(answer_all(&device, at(1), 0) == HB_OK);
        plan = *plan_named("dearer");
        if (twin)
            hb_copy(plan.fingerprint, plan_named("daily")->fingerprint, 8);
        CHECK(hb_open(&device, &config) == HB_OK);
        CHECK(hb_due(&device, at(23), 0, &slot) == HB_NOTHING && spent() == HB_EPSILON(1));
    }
}

/* Whichever way the wearer lies from Greenwich, and whichever clock comes first. */
static void no_reading_is_offered_to_periods_on_two_clocks(void)
{
    for (int i = 0; i < 4; i++) {
        int32_t offset = (i % 2 ? 8 : -8) * HOUR;
        int64_t old_until = 0, new_from = INT64_MAX;
        const hb_plan *old = plan_named(i / 2 ? "local" : "daily");
        set_up(&own, &config, i / 2 ? "local" : "daily");
        for (int hour = 10; hour < 60; hour++) {
            if (hour == 11) {
                config.previous_plan = old;
                config.plan = plan_named(i / 2 ? "daily" : "local");
            }
            CHECK(hb_open(&device, &config) == HB_OK);
            while (hb_due(&device, at(hour), offset, &slot) == HB_OK) {
                int64_t ahead = hb_offset(slot.plan, offset);
                if (slot.plan == old)
                    old_until = hb_min(slot.readings_until, slot.end - ahead);
                else
                    new_from = hb_min(new_from, hb_max(slot.readings_from, slot.start - ahead));
                CHECK(hb_answer(&device, 72, 0) == HB_OK);
            }
        }
        CHECK(old_until >= at(16) && old_until <= new_from && new_from <= at(32));
    }
}

/* Hourly periods under a cap of 24, while the wearer jumps between zones every few hours. */
static void no_journey_takes_24_hours_above_the_cap(void)
{
    static uint64_t totals[24 * 12];
    int32_t offset = 0;
    prepare("local");
    plan.period = HOUR, plan.window = HOUR / 2;
    config.max_epsilon_per_day = HB_EPSILON(24);
    config.since = 0;
    CHECK(hb_open(&device, &config) == HB_OK);
    for (int hour = 0; hour < (int)HB_COUNT(totals); hour++) {
        if (hour > 48 && hour < 200 && board_draw(&own) % 5 == 0)
            offset = ((int32_t)(board_draw(&own) % 19) - 8) * HOUR;
        do
            CHECK(answer_all(&device, at(hour), offset) == HB_OK);
        while (hb_outbox(&device, at(hour), 0, report) == HB_OK &&
               hb_acknowledge(&device, report) == HB_OK);
        totals[hour] = spent();
        CHECK(hour < 24 || totals[hour] - totals[hour - 24] <= HB_EPSILON(24));
        CHECK(hour > 48 || totals[hour] == HB_EPSILON(hour + 1));
    }
    CHECK(spent() - totals[HB_COUNT(totals) - 25] == HB_EPSILON(24));
}

void test_guards(void)
{
    static void (*const tests[])(void) = {
        a_table_one_unit_over_its_epsilon_is_refused,
        a_plan_that_understates_its_cost_is_refused,
        a_malformed_plan_is_refused,
        cohorts_are_found_by_name,
        every_value_has_a_row,
        a_failed_draw_changes_nothing,
        draws_below_a_bound_are_unbiased,
        the_randomness_used_does_not_depend_on_the_answer,
        a_slot_is_answered_once,
        decay_in_one_bank_is_mended_and_in_both_stops_the_device,
        a_ledger_that_is_erased_or_replaced_stops_a_running_device,
        half_a_ledger_does_not_pay_for_the_present_period,
        storage_that_cannot_be_read_or_keeps_nothing_lets_no_report_out,
        a_bank_that_keeps_its_old_bytes_lets_no_report_out,
        a_withdrawal_that_is_not_stored_is_not_reported_as_saved,
        a_withdrawal_that_is_not_saved_stops_the_device_all_the_same,
        an_idle_tick_writes_nothing,
        a_clock_beyond_2100_is_unset,
        a_backlog_waits_for_room_and_loses_nothing,
        slots_are_answered_only_under_the_plan_that_paid,
        no_reading_is_offered_to_periods_on_two_clocks,
        no_journey_takes_24_hours_above_the_cap,
    };
    for (size_t i = 0; i < HB_COUNT(tests); i++)
        tests[i]();
    report_passed("guards", HB_COUNT(tests));
}
