/* The last day's payments. A wall clock can gain 26 hours, so its periods can come faster than
 * the plan says, and one that would take 24 hours above the app's cap has to wait.
 *
 * They are held newest first, as series of equal payments `step` seconds apart. When there are too
 * many series, the two oldest become one payment at the later date, which can only add to a wait.
 */
#include "internal.h"

/* What a series has cost in the 24 hours up to `date`, which is at or after its last payment. */
static uint64_t cost_in_day(const hb_payments *series, int64_t date)
{
    int64_t reach = series->last - (date - HB_DAY) - 1;
    if (reach < 0)
        return 0;
    if (!series->step)
        return series->epsilon * series->count;
    return series->epsilon * (uint32_t)hb_min(series->count, (uint32_t)reach / series->step + 1);
}

static bool has_room(const hb_ledger *ledger, int64_t date, uint64_t room)
{
    for (unsigned i = 0; i < HB_COUNT(ledger->payments); i++) {
        uint64_t cost = cost_in_day(&ledger->payments[i], date);
        if (cost > room)
            return false;
        room -= cost;
    }
    return true;
}

bool hb_paid_by_local_clock(const hb_ledger *ledger)
{
    for (unsigned i = 0; i < HB_COUNT(ledger->payments); i++)
        if (ledger->payments[i].local_clock)
            return true;
    return false;
}

/* The earliest date, from `date` on, such that the 24 hours before it cost at most `room`. */
int64_t hb_first_date_with_room(const hb_ledger *ledger, int64_t date, uint64_t room)
{
    uint32_t wait = 0, enough = HB_DAY;
    date = hb_max(date, ledger->payments[0].last);
    while (wait < enough) {
        uint32_t middle = (wait + enough) / 2;
        if (has_room(ledger, date + middle, room))
            enough = middle;
        else
            wait = middle + 1;
    }
    return date + wait;
}

void hb_note_payment(hb_ledger *ledger, const hb_plan *plan, uint32_t date)
{
    hb_payments *newest = ledger->payments, *oldest = newest + HB_COUNT(ledger->payments) - 1;
    date = (uint32_t)hb_max(date, newest->last);
    for (hb_payments *series = newest; series <= oldest; series++)
        if (date - series->last >= HB_DAY)
            hb_clear(series, sizeof *series);
    if (newest->count && newest->epsilon == plan->epsilon &&
        newest->local_clock == plan->local_clock &&
        (newest->count == 1 || newest->step == date - newest->last)) {
        newest->step = date - newest->last;
    } else {
        if (oldest->count) {
            oldest[-1].epsilon = cost_in_day(oldest - 1, date) + cost_in_day(oldest, date);
            oldest[-1].count = 1;
            oldest[-1].local_clock |= oldest->local_clock;
        }
        for (; oldest > newest; oldest--)
            hb_copy(oldest, oldest - 1, sizeof *oldest);
        newest->epsilon = plan->epsilon;
        newest->local_clock = plan->local_clock;
        newest->step = newest->count = 0;
    }
    newest->last = date;
    newest->count++;
}
