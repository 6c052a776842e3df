/* When a device reports in a period, and on which question. Neither depends on a reading.
 *
 * With k reports in n windows it draws one phase below n, and slot i lies in the window
 * (phase + i n) / k. Each slot's question is drawn by weight.
 *
 * A period takes the same room whatever k is, because only the question of slot `next` is held.
 * A slot that draws a question about the whole period is counted as `deferred`. Those come last,
 * and each draws again among such questions alone, which gives every question the same chance.
 */
#include "internal.h"

/* A sound source is turned down this many times in a row with a chance below 2^-64. */
#define TRIES 64

/* Exactly uniform in [0, bound), by rejection. */
bool hb_below(const hb_config *config, uint32_t bound, uint32_t *draw)
{
    uint32_t mask = 0;
    while (mask < bound - 1)
        mask = mask << 1 | 1;
    for (int tries = 0; tries < TRIES; tries++) {
        uint8_t bytes[4];
        if (!config->random(config->context, bytes, sizeof bytes))
            return false;
        if ((*draw = (uint32_t)hb_big_endian(bytes, sizeof bytes) & mask) < bound)
            return true;
    }
    return false;
}

uint32_t hb_window_of(uint32_t phase, uint32_t windows, uint16_t reports, uint16_t index)
{
    return (uint32_t)((phase + (uint64_t)index * windows) / reports);
}

uint16_t hb_slots_left(const hb_period *period)
{
    return (uint16_t)(period->reports - period->next + period->deferred);
}

uint32_t hb_slot_start(const hb_period *period, const hb_plan *plan)
{
    uint32_t windows = plan->period / plan->window;
    uint32_t phase = (uint32_t)hb_big_endian(period->phase, sizeof period->phase);
    if (period->next == period->reports)
        return period->start;
    return period->start +
           plan->window * hb_window_of(phase, windows, period->reports, period->next);
}

uint32_t hb_slot_end(const hb_period *period, const hb_plan *plan)
{
    uint32_t length = period->next == period->reports ? plan->period : plan->window;
    return hb_slot_start(period, plan) + length;
}

static uint32_t weight_of(const hb_question *question, bool deferred)
{
    return !deferred || question->whole_period ? question->weight : 0;
}

static bool draw_question(const hb_config *config, hb_period *period, const hb_plan *plan)
{
    bool deferred = period->next == period->reports;
    uint32_t total = 0, draw, weight;
    for (unsigned i = 0; i < plan->question_count; i++)
        total += weight_of(&plan->questions[i], deferred);
    if (!hb_below(config, total, &draw))
        return false;
    period->question = 0;
    while (draw >= (weight = weight_of(&plan->questions[period->question], deferred))) {
        draw -= weight;
        period->question++;
    }
    return true;
}

/* Find the next slot to answer, if any is left, and its question. */
static bool draw_slot(const hb_config *config, hb_period *period, const hb_plan *plan)
{
    for (; period->next < period->reports; period->next++, period->deferred++) {
        if (!draw_question(config, period, plan))
            return false;
        if (!plan->questions[period->question].whole_period)
            return true;
    }
    return !period->deferred || draw_question(config, period, plan);
}

bool hb_draw_schedule(const hb_config *config, hb_period *period, const hb_plan *plan)
{
    uint32_t phase;
    if (!hb_below(config, plan->period / plan->window, &phase))
        return false;
    hb_put_big_endian(period->phase, sizeof period->phase, phase);
    return draw_slot(config, period, plan);
}

bool hb_drop_slot(const hb_config *config, hb_period *period, const hb_plan *plan)
{
    if (period->next < period->reports)
        period->next++;
    else
        period->deferred--;
    return draw_slot(config, period, plan);
}

/* Drop the slots whose spans end by `end`, on the plan's clock. */
bool hb_drop_slots_until(const hb_config *config, hb_period *period, const hb_plan *plan,
                         int64_t end)
{
    while (hb_slots_left(period) && hb_slot_end(period, plan) <= end)
        if (!hb_drop_slot(config, period, plan))
            return false;
    return true;
}
