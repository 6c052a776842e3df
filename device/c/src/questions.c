/* From an answer to a row of its question's table.
 *
 * Floating point decides only the row, which the table then perturbs. So its errors can cost
 * accuracy and never privacy, provided that every value gives some row.
 */
#include "internal.h"

HB_REQUIRE(doubles_of_64_bits, sizeof(double) == sizeof(uint64_t));

#define INFINITE_BITS UINT64_C(0x7ff0000000000000)
#define CODE_TOLERANCE 1e-7

typedef union {
    uint64_t bits;
    double number;
} pun;

double hb_no_value(void)
{
    pun nan = {INFINITE_BITS | UINT64_C(1) << 51};
    return nan.number;
}

/* By its bits, since an optimiser may assume that no NaN exists. */
static bool is_missing(double value)
{
    pun given;
    given.number = value;
    return given.bits << 1 > INFINITE_BITS << 1;
}

static double uniform(const uint8_t bits[7])
{
    return (double)(hb_big_endian(bits, 7) >> 3) / 9007199254740992.0;
}

static double magnitude(double value) { return value < 0 ? -value : value; }

static double clip(double value, double low, double high)
{
    return value > low ? (value < high ? value : high) : low;
}

/* One of three neighbouring inputs of a quadratic spline over [-1, 1], drawn so that x and its
 * square stay unbiased. The lowest draws go to the last of the three, or else to the first. */
static uint32_t spline(double x, uint32_t intervals, const uint8_t *bits, bool last_is_lowest)
{
    double way = (clip(x, -1, 1) + 1) / 2 * intervals, draw;
    uint32_t interval = way < intervals ? (uint32_t)way : intervals - 1;
    way -= interval;
    draw = last_is_lowest ? 1 - uniform(bits) : uniform(bits);
    if (draw < (1 - way) * (1 - way) / (interval == 0 ? 1 : 2))
        return interval;
    return interval + 1 + (1 - draw < way * way / (interval == intervals - 1 ? 1 : 2));
}

/* A knot near the value, drawn so that the mean is the value. A repeated knot parts two cells. */
static uint32_t rounded(const hb_question *question, const hb_input *input)
{
    const double *knots = question->points;
    uint32_t end = question->point_count - 1u, first = 0, last;
    double value = clip(input->value, knots[0], knots[end]);
    while (first + 1 < end && knots[first + 1] <= value)
        first++;
    last = first + 1;
    while (question->squares && last < end && knots[last + 1] != knots[last])
        last++;
    while (question->squares && first > 0 && knots[first - 1] != knots[first])
        first--;
    value = (value - knots[first]) / (knots[last] - knots[first]);
    if (question->squares)
        return first + spline(2 * value - 1, last - first - 1, input->value_draw, true);
    return first + (uniform(input->value_draw) < value);
}

static uint32_t regressor(const hb_question *question, const hb_input *input)
{
    double width = question->other_high - question->other_low;
    double way = (input->other - question->other_low) / width;
    return spline(2 * way - 1, question->intervals, input->other_draw, false);
}

static bool holds(const hb_question *question, double value)
{
    if (question->minutes)
        return value >= question->minutes;
    return (!question->has_above || value > question->above) &&
           (!question->has_below || value < question->below);
}

/* A learned table has three blocks of rows: without the trait, with it, and unknown. */
static uint32_t block(const hb_question *question, double attribute)
{
    if (is_missing(attribute))
        return 2;
    if (question->candidate_count)
        return attribute >= 0 && attribute < question->candidate_count;
    return holds(question, attribute);
}

static uint32_t band(const hb_question *question, double value)
{
    uint32_t below = 0;
    while (below < question->point_count && question->points[below] <= value)
        below++;
    return below;
}

static uint32_t code(const hb_question *question, double value)
{
    uint32_t i = 0;
    while (i < question->point_count && !(magnitude(value - question->points[i]) <=
                                    CODE_TOLERANCE * magnitude(question->points[i])))
        i++;
    return i;
}

/* In every table, or block of one, the last row is for no value. */
uint32_t hb_row(const hb_question *question, const hb_input *input)
{
    double value = input->value;
    uint32_t first = 0, last = question->table.rows - 1u, row;
    if (question->kind == HB_LEARNED) {
        last = question->point_count;
        first = block(question, input->other) * (last + 1);
    }
    row = last;
    if (is_missing(value))
        return first + last;
    switch (question->kind) {
    case HB_NUMBER:
    case HB_LEARNED:
        row = rounded(question, input);
        break;
    case HB_YES_NO:
    case HB_THRESHOLD:
        row = !holds(question, value);
        break;
    case HB_BANDS:
        row = band(question, value);
        break;
    case HB_CODES:
        row = code(question, value);
        break;
    case HB_CATEGORY:
        if (value >= 0 && value < question->candidate_count)
            row = (uint32_t)value;
        break;
    case HB_REGRESSION:
        if (!is_missing(input->other))
            row = regressor(question, input) * question->point_count + rounded(question, input);
        break;
    }
    return first + (row < last ? row : last);
}

static bool knots_rise(const hb_question *question)
{
    const double *knots = question->points;
    uint32_t in_cell = 1, least = question->squares ? 3 : 1;
    if (!knots)
        return false;
    for (uint32_t i = 1; i < question->point_count; i++, in_cell++) {
        if (!(knots[i] >= knots[i - 1]) || (knots[i] == knots[i - 1] && in_cell < least))
            return false;
        if (knots[i] == knots[i - 1])
            in_cell = 0;
    }
    return in_cell >= 2 && in_cell >= least;
}

/* The rows that its table must have, or 0 if the question is malformed. */
uint32_t hb_rows_needed(const hb_question *question)
{
    uint32_t count = question->point_count;
    switch (question->kind) {
    case HB_NUMBER:
        return knots_rise(question) ? count + 1 : 0;
    case HB_LEARNED:
        return knots_rise(question) ? 3 * (count + 1) : 0;
    case HB_YES_NO:
        return 2;
    case HB_THRESHOLD:
        return 3;
    case HB_BANDS:
    case HB_CODES:
        return question->points ? count + 2 : 0;
    case HB_CATEGORY:
        return question->candidates ? question->candidate_count + UINT32_C(1) : 0;
    case HB_REGRESSION:
        if (question->intervals && question->other_low < question->other_high &&
            knots_rise(question))
            return (question->intervals + UINT32_C(2)) * count + 1;
    }
    return 0;
}
