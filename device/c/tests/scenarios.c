/* The vectors of ledger.json, through the public calls alone. */
#include "test.h"

typedef uint8_t report[HB_REPORT_BYTES];

static board own;
static hb_config config;
static hb_device device;
static double hour_zero;
static int32_t utc_offset;
static report offered[HB_OUTBOX_REPORTS], seen[256];
static unsigned offered_count, seen_count;

static double number(json step, const char *key, double otherwise)
{
    return json_number(json_get(step, key), otherwise);
}

static int64_t time_of(json hour)
{
    return hour ? (int64_t)(hour_zero + json_number(hour, 0) * HOUR + 0.5) : 0;
}

static hb_result open_device(json step)
{
    json previous = json_get(step, "previous");
    config.plan = plan_of(json_get(step, "lock"));
    config.previous_plan = previous ? plan_of(previous) : NULL;
    config.cohort = (int32_t)number(step, "cohort", 0);
    config.max_epsilon_per_day = HB_EPSILON(number(step, "max_epsilon_per_day", 10));
    config.lifetime_epsilon = HB_EPSILON(number(step, "lifetime_epsilon", 0));
    config.since = (uint32_t)time_of(json_get(step, "since"));
    config.wait_for_readings = (uint32_t)(number(step, "wait_for_readings", 0) * HOUR);
    return hb_open(&device, &config);
}

/* These plans have one report a window, so every report on a window must be the same bytes. */
static void check_report(const uint8_t *made, json expected)
{
    json lock = json_first(expected), cohort = json_next(lock), start = json_next(cohort);
    const hb_plan *plan = plan_of(lock);
    CHECK(hb_equal(made + 27, plan->fingerprint, 8));
    CHECK(hb_big_endian(made + 2, 2) == (uint64_t)json_number(cohort, 0));
    CHECK((int64_t)hb_big_endian(made + 5, 4) == time_of(start) / plan->window);
    for (unsigned i = 0; i < seen_count; i++)
        if (hb_equal(made + 5, seen[i] + 5, 4) && hb_equal(made + 27, seen[i] + 27, 8)) {
            CHECK(hb_equal(made, seen[i], sizeof(report)));
            return;
        }
    CHECK(seen_count < HB_COUNT(seen));
    hb_copy(seen[seen_count++], made, sizeof(report));
}

static hb_result tick(int64_t now, json expected)
{
    static const char *const states[] = {"active",      "waiting",      "withdrawn",
                                         "clock-unset", "clock-behind", "lifetime-cap"};
    hb_result result = answer_all(&device, now, utc_offset);
    json state = json_get(expected, "state");
    hb_status status;
    if (result != HB_OK)
        return result;
    offered_count = 0;
    JSON_EACH(one, json_get(expected, "outbox")) {
        CHECK(hb_outbox(&device, now, offered_count, offered[offered_count]) == HB_OK);
        check_report(offered[offered_count++], one);
    }
    CHECK(outbox_size(&device, now) == offered_count);
    status = status_of(&device, now, utc_offset);
    CHECK(status.epsilon_spent == HB_EPSILON(number(expected, "epsilon_spent", 0)));
    CHECK(state ? json_is(state, states[status.state]) : status.state == HB_ACTIVE);
    CHECK(status.silent_until == time_of(json_get(expected, "silent_until")));
    CHECK(status.outside_zones == (json_get(expected, "outside_zones") != NULL));
    return HB_OK;
}

static hb_result take(json step)
{
    json action = json_get(step, "do");
    int64_t now = time_of(json_get(step, "at"));
    if (json_is(action, "open"))
        return open_device(step);
    if (json_is(action, "tick"))
        return tick(now, json_get(step, "expect"));
    if (json_is(action, "withdraw"))
        return hb_withdraw(&device);
    if (json_is(action, "rejoin"))
        return hb_rejoin(&device, now, utc_offset);
    if (json_is(action, "travel")) {
        utc_offset = (int32_t)(number(step, "utc_offset", 0) * HOUR);
    } else if (json_is(action, "acknowledge")) {
        for (unsigned i = 0; i < number(step, "first", 0) && i < offered_count; i++)
            CHECK(hb_acknowledge(&device, offered[i]) == HB_OK);
    } else {
        CHECK(json_is(action, "damage"));
        for (size_t i = 0; i < sizeof own.banks; i++)
            own.banks[i % 2][i / 2] ^= 0x55;
    }
    return HB_OK;
}

void test_scenarios(json vectors)
{
    uint32_t count = 0;
    hour_zero = number(vectors, "hour_zero", 0);
    JSON_EACH(scenario, json_get(vectors, "scenarios")) {
        set_up(&own, &config, "daily");
        utc_offset = 0;
        seen_count = 0;
        JSON_EACH(step, json_get(scenario, "steps")) {
            bool refused = json_get(json_get(subject = step, "expect"), "refused") != NULL;
            CHECK((take(step) != HB_OK) == refused);
        }
        count++;
    }
    report_passed("scenarios", count);
}
