/* A plan's clock: Unix time, or the wall clock of the nearest zone that the plan admits. */
#include "internal.h"

/* Clocks that have lost power restart in 1970, 1980, 2000, 2001 or 2010. */
#define EARLIEST INT64_C(1293840000) /* 2011 */
/* Every deadline that follows an earlier time fits in 32 bits. */
#define LATEST INT64_C(4102444800) /* 2100 */

bool hb_clock_is_set(int64_t now)
{
    return now >= EARLIEST && now < LATEST;
}

int32_t hb_admitted(int32_t utc_offset, int16_t west, int16_t east)
{
    return (int32_t)hb_min(hb_max(utc_offset, west * INT32_C(60)), east * INT32_C(60));
}

int32_t hb_offset(const hb_plan *plan, int32_t utc_offset)
{
    return hb_admitted(utc_offset, plan->west, plan->east);
}

int64_t hb_plan_time(const hb_plan *plan, int64_t now, int32_t utc_offset)
{
    return hb_clock_is_set(now) ? now + hb_offset(plan, utc_offset) : 0;
}

int64_t hb_period_start(const hb_plan *plan, int64_t time)
{
    int64_t past = (time - plan->origin) % plan->period;
    return time - (past < 0 ? past + plan->period : past);
}

int64_t hb_period_ceil(const hb_plan *plan, int64_t time)
{
    return hb_period_start(plan, time + plan->period - 1);
}

/* A span's last deadline in Unix time, less its end on the plan's clock. */
int32_t hb_delay(const hb_plan *plan)
{
    return (int32_t)plan->last_allowance - plan->west * INT32_C(60);
}
