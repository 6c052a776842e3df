/* The vectors of device.json and answers.json: each step from a value to a report's bytes. */
#include "test.h"

#define DRAWS 9007199254740992.0 /* 2^53 */

static uint64_t whole(json vector, const char *key)
{
    return (uint64_t)json_number(json_get(vector, key), 0);
}

uint32_t row_of(const hb_question *question, double value, double other, uint64_t value_draw,
                uint64_t other_draw)
{
    hb_input input;
    input.value = value;
    input.other = other;
    for (int i = 0; i < 7; i++) {
        input.value_draw[i] = (uint8_t)(value_draw << 3 >> (48 - 8 * i));
        input.other_draw[i] = (uint8_t)(other_draw << 3 >> (48 - 8 * i));
    }
    return hb_row(question, &input);
}

static void check_report(json vector)
{
    uint8_t made[HB_REPORT_BYTES], expected[HB_REPORT_BYTES];
    hb_unsent unsent;
    unsent.window = (uint32_t)whole(vector, "window");
    unsent.cohort = (uint16_t)whole(vector, "cohort");
    unsent.question = (uint8_t)whole(vector, "question");
    unsent.symbol = (uint8_t)json_number(json_first(json_get(vector, "symbols")), 0);
    json_hex(json_get(vector, "nonce"), unsent.nonce, sizeof unsent.nonce);
    json_hex(json_get(vector, "plan"), unsent.fingerprint, sizeof unsent.fingerprint);
    json_hex(json_get(vector, "bytes"), expected, sizeof expected);
    hb_encode(&unsent, made);
    /* A longer payload is of a kind that the library does not serve, but begins the same way. */
    CHECK(hb_equal(made, expected, whole(vector, "symbols_in_plan") == 1 ? sizeof made : 25));
}

static void check_schedule(json vector)
{
    uint16_t index = 0;
    JSON_EACH(window, json_get(vector, "chosen"))
        CHECK(hb_window_of((uint32_t)whole(vector, "phase"), (uint32_t)whole(vector, "windows"),
                           (uint16_t)whole(vector, "reports"),
                           index++) == json_number(window, -1));
}

static void check_rounding(json vector)
{
    const hb_question *question = plan_named("example")->questions;
    double mean = json_number(json_get(vector, "mean_bpm"), HB_NO_VALUE);
    uint64_t edge = (uint64_t)(json_number(json_get(vector, "chance_of_next"), 0) * DRAWS);
    if (edge > 0)
        CHECK(row_of(question, mean, 0, edge - 1, 0) == whole(vector, "input") + 1);
    if (edge < (uint64_t)DRAWS)
        CHECK(row_of(question, mean, 0, edge, 0) == whole(vector, "input"));
}

static void check_sampling(json vector)
{
    const hb_table *table = &plan_named("example")->questions->table;
    CHECK(hb_sample(table, (uint32_t)whole(vector, "input"), whole(vector, "draw")) ==
          whole(vector, "symbol"));
}

static double given(const hb_question *question, json value)
{
    char text[32];
    if (!value || *value != '"')
        return json_number(value, HB_NO_VALUE);
    json_text(value, text, sizeof text);
    return hb_candidate(question, text);
}

static void check_answer(json vector)
{
    const hb_plan *plan = plan_of(json_get(vector, "lock"));
    const hb_question *question = &plan->questions[whole(vector, "question")];
    uint32_t row = row_of(question, given(question, json_get(vector, "value")),
                          given(question, json_get(vector, "other")), whole(vector, "value_draw"),
                          whole(vector, "other_draw"));
    CHECK(row == whole(vector, "row"));
    CHECK(hb_sample(&question->table, row, whole(vector, "symbol_draw")) ==
          whole(vector, "symbol"));
}

static void check_each(json vectors, const char *key, void (*check)(json))
{
    uint32_t count = 0;
    JSON_EACH(vector, json_get(vectors, key)) {
        check(subject = vector);
        count++;
    }
    report_passed(key, count);
}

void test_steps(json vectors)
{
    check_each(vectors, "reports", check_report);
    check_each(vectors, "schedules", check_schedule);
    check_each(vectors, "rounding", check_rounding);
    check_each(vectors, "sampling", check_sampling);
}

void test_answers(json vectors)
{
    check_each(vectors, "answers", check_answer);
}
