/* Checks on a plan, which the device does not trust, and look-ups of its names. */
#include "internal.h"

#define LONGEST (INT32_C(366) * HB_DAY)
#define MAX_WINDOWS 86400
#define MAX_REPORTS 1440
#define MAX_COHORTS 10000
#define MAX_ROWS 4096

/* 0 if there are none, or too many. */
uint32_t hb_cohort_count(const hb_plan *plan)
{
    uint32_t count = plan->dimensions && plan->dimension_count;
    for (unsigned i = 0; count && i < plan->dimension_count; i++)
        if ((count *= plan->dimensions[i].count) > MAX_COHORTS)
            return 0;
    return count;
}

static bool times_fit(const hb_plan *plan)
{
    return plan->window && plan->period <= LONGEST && plan->period % plan->window == 0 &&
           plan->period / plan->window <= MAX_WINDOWS && plan->last_allowance <= LONGEST &&
           plan->reports && plan->reports <= hb_min(plan->period / plan->window, MAX_REPORTS) &&
           -12 * 60 <= plan->west && plan->west <= plan->east && plan->east <= 14 * 60 &&
           (plan->local_clock || (!plan->west && !plan->east));
}

bool hb_plan_is_sound(const hb_plan *plan)
{
    if (!times_fit(plan) || !hb_cohort_count(plan) || !plan->questions || !plan->question_count)
        return false;
    for (unsigned i = 0; i < plan->question_count; i++) {
        const hb_question *question = &plan->questions[i];
        if (!question->weight || question->table.rows > MAX_ROWS ||
            question->table.rows != hb_rows_needed(question) ||
            !hb_table_within(&question->table, plan->epsilon, plan->reports))
            return false;
    }
    return true;
}

static int32_t index_of(const char *const *names, uint16_t count, const char *text)
{
    for (int32_t i = 0; text && i < count; i++)
        for (size_t at = 0; names[i][at] == text[at]; at++)
            if (!text[at])
                return i;
    return -1;
}

int32_t hb_cohort(const hb_plan *plan, const char *const *values)
{
    int32_t cohort = 0;
    if (!hb_cohort_count(plan))
        return -1;
    for (unsigned i = 0; i < plan->dimension_count; i++) {
        const hb_dimension *dimension = &plan->dimensions[i];
        int32_t index = index_of(dimension->values, dimension->count, values[i]);
        if (index < 0 && (index = dimension->catch_all) < 0)
            return -1;
        cohort = cohort * dimension->count + index;
    }
    return cohort;
}

double hb_candidate(const hb_question *question, const char *text)
{
    int32_t index = index_of(question->candidates, question->candidate_count, text);
    if (!text || !*text)
        return HB_NO_VALUE;
    return index < 0 ? question->candidate_count : index;
}
