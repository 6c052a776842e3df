/* Which periods a device pays for, and when. Nothing here knows of a reading.
 *
 * `spent_until` is the end of the last period paid for, on its own plan's clock. It only advances,
 * and no period that starts before it is ever paid for.
 */
#include "internal.h"

#define LONGEST_ABSENCE (INT32_C(366) * HB_DAY)

bool hb_within_daily_cap(const hb_config *config)
{
    const hb_plan *plan = config->plan;
    uint32_t periods = (HB_DAY + plan->period - 1) / plan->period;
    return plan->epsilon <= config->max_epsilon_per_day / periods;
}

static bool fits(uint64_t total, uint64_t cap) { return !cap || total <= cap; }

bool hb_can_pay(const hb_device *device)
{
    const hb_config *config = device->config;
    uint64_t total = device->ledger.epsilon + config->plan->epsilon;
    return total >= device->ledger.epsilon && fits(total, config->lifetime_epsilon) &&
           fits(total, config->plan->lifetime_epsilon);
}

void hb_advance(hb_ledger *ledger, int64_t until)
{
    ledger->spent_until = (uint32_t)hb_min(hb_max(ledger->spent_until, until), UINT32_MAX);
}

void hb_note_clock(hb_device *device, int64_t now, int32_t utc_offset)
{
    const hb_plan *plan = device->config->plan;
    int32_t offset = hb_offset(plan, utc_offset);
    int64_t began = hb_period_start(plan, now + offset) - offset;
    device->ledger.clock_reached = (uint32_t)hb_max(device->ledger.clock_reached, began);
}

/* Spans that end by this time go unreported. */
static int64_t reports_since(const hb_device *device, int64_t shown)
{
    const hb_config *config = device->config;
    const hb_plan *plan = config->plan;
    int64_t paid = device->ledger.spent_until;
    if (!paid)
        return config->since ? config->since : shown;
    if (shown - paid > (int64_t)LONGEST_ABSENCE + plan->period + hb_delay(plan))
        return hb_max(shown, config->since); /* most likely a wrong clock, now set */
    return config->since;
}

/* Periods on two clocks can overlap. Cut Unix time where the last period on the old clock ends,
 * or later if a report may have read further, and give each side to one of them. */
static void part_readings(hb_ledger *ledger, const hb_plan *plan, int32_t utc_offset)
{
    if (ledger->epsilon && (ledger->west != plan->west || ledger->east != plan->east)) {
        int64_t end = (int64_t)ledger->spent_until -
                      hb_admitted(utc_offset, ledger->west, ledger->east);
        ledger->readings_from =
            (uint32_t)hb_max(hb_max(end, ledger->read_until), ledger->readings_from);
        for (hb_period *open = ledger->periods; open < ledger->periods + HB_OPEN_PERIODS; open++)
            if (open->reports && open->readings_until > ledger->readings_from)
                open->readings_until = ledger->readings_from;
    }
    ledger->west = plan->west;
    ledger->east = plan->east;
}

/* The Unix time at which a period counts towards the daily cap. */
static int64_t date_of(const hb_device *device, uint32_t start, uint32_t now, int32_t offset)
{
    const hb_config *config = device->config;
    const hb_ledger *ledger = &device->ledger;
    int64_t date = (int64_t)start - offset;
    if (config->plan->local_clock && ledger->payments[0].local_clock)
        /* The zone may have changed at any time since the last payment. Take the latest. */
        date = hb_max(date, hb_min(now, (int64_t)start - ledger->utc_offset));
    if (!config->plan->local_clock && !hb_paid_by_local_clock(ledger))
        return date;
    return hb_first_date_with_room(ledger, date,
                                   config->max_epsilon_per_day - config->plan->epsilon);
}

static void charge(hb_device *device, hb_period *period, uint32_t start, int32_t utc_offset)
{
    const hb_plan *plan = device->config->plan;
    hb_ledger *ledger = &device->ledger;
    part_readings(ledger, plan, utc_offset);
    ledger->epsilon += plan->epsilon;
    ledger->utc_offset = hb_offset(plan, utc_offset);
    hb_advance(ledger, (int64_t)start + plan->period);
    period->epsilon = plan->epsilon;
    hb_copy(period->fingerprint, plan->fingerprint, sizeof plan->fingerprint);
    period->start = start;
    period->readings_from = ledger->readings_from;
    period->readings_until = UINT32_MAX;
    period->cohort = (uint16_t)device->config->cohort;
    period->reports = plan->reports;
}

/* Pay for each period begun since the last, unless it is too old to count, while there is room.
 * Returns false if the random source fails. */
bool hb_pay(hb_device *device, uint32_t now, int32_t utc_offset)
{
    const hb_config *config = device->config;
    const hb_plan *plan = config->plan;
    hb_ledger *ledger = &device->ledger;
    hb_period *period = ledger->periods;
    int64_t shown = hb_plan_time(plan, now, utc_offset), since, start;
    if (ledger->skip_period)
        hb_advance(ledger, hb_period_start(plan, shown) + plan->period);
    ledger->skip_period = false;
    since = hb_max(reports_since(device, shown), (int64_t)now - hb_delay(plan));
    if (!ledger->spent_until && !config->since && shown < plan->origin)
        hb_advance(ledger, shown); /* it has joined, and will report the first period whole */
    start = hb_max(hb_max(hb_period_start(plan, since), ledger->spent_until), plan->origin);
    /* After a change of period or origin, that can lie inside a period. */
    for (start = hb_period_ceil(plan, start); start <= shown; start += plan->period) {
        int64_t date = date_of(device, (uint32_t)start, now, hb_offset(plan, utc_offset));
        if (!hb_can_pay(device)) {
            hb_advance(ledger, hb_period_start(plan, shown));
            break;
        }
        while (period < ledger->periods + HB_OPEN_PERIODS && period->reports)
            period++;
        if (date > now || period == ledger->periods + HB_OPEN_PERIODS)
            break;
        hb_note_payment(ledger, plan, (uint32_t)date);
        charge(device, period, (uint32_t)start, utc_offset);
        if (!hb_draw_schedule(config, period, plan) ||
            !hb_drop_slots_until(config, period, plan, since))
            return false;
        if (!hb_slots_left(period))
            hb_clear(period, sizeof *period);
    }
    return true;
}
