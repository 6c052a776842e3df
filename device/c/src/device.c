/* The calls on a device. Each is one transaction on the ledger. */
#include "internal.h"

static void forget_period(hb_ledger *ledger, hb_period *period)
{
    hb_remove(ledger->periods, sizeof ledger->periods, period, sizeof *period);
}

static void forget_report(hb_ledger *ledger, hb_unsent *unsent)
{
    hb_remove(ledger->outbox, sizeof ledger->outbox, unsent, sizeof *unsent);
}

/* Load the ledger, and save a withdrawal that is not in it yet. */
static hb_result begin(hb_device *device)
{
    hb_ledger *ledger = &device->ledger;
    hb_result result = device->config ? hb_load(device, false) : HB_BAD_CONFIG;
    if (result != HB_OK || !device->withdrawal_unsaved)
        return result;
    ledger->withdrawn = true;
    ledger->utc_offset = 0;
    hb_clear(ledger->periods, sizeof ledger->periods);
    hb_clear(ledger->outbox, sizeof ledger->outbox);
    if ((result = hb_save(device)) == HB_OK)
        result = hb_load(device, false); /* read it back, as this may be the last call */
    device->withdrawal_unsaved = result != HB_OK;
    return result;
}

/* The cost is compared too, as two locks could be made with one fingerprint. */
static bool was_paid_under(const hb_period *period, const hb_plan *plan)
{
    return plan && hb_equal(period->fingerprint, plan->fingerprint, sizeof plan->fingerprint) &&
           period->epsilon == plan->epsilon && period->reports == plan->reports &&
           period->question < plan->question_count;
}

static const hb_plan *plan_of(const hb_device *device, const hb_period *period)
{
    const hb_config *config = device->config;
    if (was_paid_under(period, config->plan))
        return config->plan;
    return was_paid_under(period, config->previous_plan) ? config->previous_plan : NULL;
}

static void drop_expired_reports(hb_ledger *ledger, uint32_t now)
{
    for (hb_unsent *unsent = ledger->outbox + HB_OUTBOX_REPORTS; unsent > ledger->outbox;)
        if ((--unsent)->deadline && unsent->deadline <= now)
            forget_report(ledger, unsent);
}

/* And those of a plan that the firmware no longer has. Returns false if the random source fails. */
static bool drop_expired_slots(hb_device *device, uint32_t now)
{
    hb_ledger *ledger = &device->ledger;
    for (hb_period *period = ledger->periods + HB_OPEN_PERIODS; period > ledger->periods;) {
        const hb_plan *plan = plan_of(device, --period);
        if (plan &&
            !hb_drop_slots_until(device->config, period, plan, (int64_t)now - hb_delay(plan)))
            return false;
        if (period->reports && (!plan || !hb_slots_left(period)))
            forget_period(ledger, period);
    }
    return true;
}

static hb_result check(const hb_config *config)
{
    if (!config || !config->plan || !config->random || !config->storage)
        return HB_BAD_CONFIG;
    if (!hb_plan_is_sound(config->plan) ||
        (config->previous_plan && !hb_plan_is_sound(config->previous_plan)))
        return HB_BAD_PLAN;
    if (config->cohort < 0 || (uint32_t)config->cohort >= hb_cohort_count(config->plan) ||
        config->wait_for_readings >= config->plan->last_allowance)
        return HB_BAD_CONFIG;
    return hb_within_daily_cap(config) ? HB_OK : HB_OVER_CAP;
}

hb_result hb_open(hb_device *device, const hb_config *config)
{
    hb_result result = check(config);
    hb_clear(device, sizeof *device);
    device->config = config;
    if (result == HB_OK)
        result = hb_load(device, true);
    if (result != HB_OK)
        device->config = NULL;
    return result;
}

/* A slot skips the wait for readings if that would miss its deadline. */
static bool is_due(const hb_device *device, const hb_period *period, const hb_plan *plan,
                   uint32_t now, int32_t utc_offset)
{
    int64_t wait = device->config->wait_for_readings, offset = hb_offset(plan, utc_offset);
    if (wait - offset >= hb_delay(plan))
        wait = 0;
    return hb_slot_end(period, plan) + wait <= now + offset;
}

static hb_result ask(hb_device *device, uint32_t now, int32_t utc_offset, hb_slot *slot)
{
    const hb_ledger *ledger = &device->ledger;
    if (ledger->outbox[HB_OUTBOX_REPORTS - 1].deadline)
        return HB_NOTHING;
    for (unsigned i = 0; i < HB_OPEN_PERIODS; i++) {
        const hb_period *period = &ledger->periods[i];
        const hb_plan *plan = plan_of(device, period);
        int64_t latest;
        if (!plan || !is_due(device, period, plan, now, utc_offset))
            continue;
        slot->plan = plan;
        slot->question = &plan->questions[period->question];
        slot->start = hb_slot_start(period, plan);
        slot->end = hb_slot_end(period, plan);
        latest = hb_min(now, (int64_t)slot->end - plan->west * INT32_C(60));
        slot->readings_from = period->readings_from;
        slot->readings_until = (uint32_t)hb_min(period->readings_until, latest);
        device->asked_period = period->start;
        device->asked_left = hb_slots_left(period);
        device->asked_until = slot->readings_until;
        return HB_OK;
    }
    return HB_NOTHING;
}

hb_result hb_due(hb_device *device, int64_t now, int32_t utc_offset, hb_slot *slot)
{
    hb_result result = begin(device);
    device->asked_left = 0;
    if (result != HB_OK)
        return result;
    if (!hb_clock_is_set(now))
        return HB_NOTHING;
    hb_note_clock(device, now, utc_offset);
    drop_expired_reports(&device->ledger, (uint32_t)now);
    if (!drop_expired_slots(device, (uint32_t)now) ||
        (!device->ledger.withdrawn && !hb_pay(device, (uint32_t)now, utc_offset)))
        return HB_RANDOM_FAILED;
    result = hb_save(device);
    return result == HB_OK ? ask(device, (uint32_t)now, utc_offset, slot) : result;
}

static bool draw(const hb_config *config, uint8_t *bytes, size_t size)
{
    return config->random(config->context, bytes, size);
}

/* Every draw is made whatever the answer, so that a failure of the source tells nothing of it. */
static bool perturb(const hb_config *config, const hb_question *question, hb_input *input,
                    hb_unsent *unsent)
{
    uint8_t bits[6];
    if (!draw(config, unsent->nonce, sizeof unsent->nonce) || !draw(config, bits, sizeof bits) ||
        !draw(config, input->value_draw, sizeof input->value_draw) ||
        !draw(config, input->other_draw, sizeof input->other_draw))
        return false;
    unsent->symbol =
        hb_sample(&question->table, hb_row(question, input), hb_big_endian(bits, sizeof bits));
    return true;
}

static hb_period *asked_period(hb_device *device)
{
    for (unsigned i = 0; device->asked_left && i < HB_OPEN_PERIODS; i++) {
        hb_period *period = &device->ledger.periods[i];
        if (period->start == device->asked_period && hb_slots_left(period) == device->asked_left)
            return period;
    }
    return NULL;
}

hb_result hb_answer(hb_device *device, double value, double other)
{
    hb_ledger *ledger = &device->ledger;
    hb_unsent *unsent = ledger->outbox;
    hb_input input;
    hb_result result;
    hb_period *period;
    const hb_plan *plan;
    input.value = value;
    input.other = other;
    if ((result = begin(device)) != HB_OK)
        return result;
    if (!(period = asked_period(device)) || !(plan = plan_of(device, period)) ||
        ledger->outbox[HB_OUTBOX_REPORTS - 1].deadline)
        return HB_NOTHING;
    while (unsent->deadline)
        unsent++;
    unsent->deadline = (uint32_t)((int64_t)hb_slot_end(period, plan) + hb_delay(plan));
    unsent->window = hb_slot_start(period, plan) / plan->window;
    unsent->cohort = period->cohort;
    unsent->question = period->question;
    hb_copy(unsent->fingerprint, period->fingerprint, sizeof period->fingerprint);
    if (!perturb(device->config, &plan->questions[period->question], &input, unsent) ||
        !hb_drop_slot(device->config, period, plan))
        return HB_RANDOM_FAILED;
    if (!hb_slots_left(period))
        forget_period(ledger, period);
    ledger->read_until = (uint32_t)hb_max(ledger->read_until, device->asked_until);
    return hb_save(device);
}

hb_result hb_outbox(hb_device *device, int64_t now, unsigned index,
                    uint8_t report[HB_REPORT_BYTES])
{
    hb_result result = begin(device);
    if (result != HB_OK)
        return result;
    if (!hb_clock_is_set(now))
        return HB_NOTHING;
    drop_expired_reports(&device->ledger, (uint32_t)now);
    if ((result = hb_save(device)) != HB_OK)
        return result;
    if (index >= HB_OUTBOX_REPORTS || !device->ledger.outbox[index].deadline)
        return HB_NOTHING;
    hb_encode(&device->ledger.outbox[index], report);
    return HB_OK;
}

hb_result hb_acknowledge(hb_device *device, const uint8_t report[HB_REPORT_BYTES])
{
    hb_result result = begin(device);
    if (result != HB_OK)
        return result;
    for (unsigned i = 0; i < HB_OUTBOX_REPORTS; i++) {
        hb_unsent *unsent = &device->ledger.outbox[i];
        uint8_t held[HB_REPORT_BYTES];
        hb_encode(unsent, held);
        if (unsent->deadline && hb_equal(held, report, sizeof held)) {
            forget_report(&device->ledger, unsent);
            return hb_save(device);
        }
    }
    return HB_NOTHING;
}

hb_result hb_withdraw(hb_device *device)
{
    device->withdrawal_unsaved = true;
    return begin(device);
}

hb_result hb_rejoin(hb_device *device, int64_t now, int32_t utc_offset)
{
    hb_result result = begin(device);
    const hb_plan *plan;
    if (result != HB_OK)
        return result;
    if (!hb_clock_is_set(now))
        return HB_NO_CLOCK;
    plan = device->config->plan;
    hb_note_clock(device, now, utc_offset);
    hb_advance(&device->ledger, hb_period_ceil(plan, hb_plan_time(plan, now, utc_offset)));
    device->ledger.withdrawn = false;
    return hb_save(device);
}

hb_result hb_get_status(hb_device *device, int64_t now, int32_t utc_offset, hb_status *status)
{
    const hb_ledger *ledger = &device->ledger;
    hb_result result = begin(device);
    const hb_plan *plan;
    int64_t offset, begins;
    if (result != HB_OK)
        return result;
    plan = device->config->plan;
    offset = hb_offset(plan, utc_offset);
    begins = hb_max(device->config->since, plan->origin);
    hb_clear(status, sizeof *status);
    status->epsilon_spent = ledger->epsilon;
    if (ledger->withdrawn) {
        status->state = HB_WITHDRAWN;
    } else if (!hb_clock_is_set(now)) {
        status->state = HB_CLOCK_UNSET;
    } else if (now < ledger->clock_reached && now + offset < ledger->spent_until) {
        status->state = HB_CLOCK_BEHIND;
        status->silent_until = hb_max(hb_period_ceil(plan, ledger->spent_until), begins) - offset;
    } else if (now + offset >= ledger->spent_until && !hb_can_pay(device)) {
        status->state = HB_LIFETIME_CAP;
    } else if (now + offset < begins && !ledger->periods[0].reports) {
        status->state = HB_WAITING;
        status->silent_until = begins - offset;
    } else {
        status->state = HB_ACTIVE;
        status->outside_zones = plan->local_clock && offset != utc_offset;
    }
    return HB_OK;
}
