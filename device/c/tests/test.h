/* What the tests share. Like the library they need no C library, so they run on bare metal too. */
#ifndef TEST_H
#define TEST_H

#include "../src/internal.h"
#include "json.h"

#define HOUR 3600
#define DAY_ONE INT64_C(1772323200) /* 2026-03-01 */

/* host.c or cortex_m4.c */
void print(const char *text);
void quit(bool passed);

/* test.c */
extern json subject; /* the vector in hand, which a failure shows */
void print_number(uint32_t number);
void fail(const char *file, int line, const char *condition);
void report_passed(const char *what, uint32_t count);
const hb_plan *plan_named(const char *name);
const hb_plan *plan_of(json name);
void run_quick_tests(void);

#define CHECK(condition) ((condition) ? (void)0 : fail(__FILE__, __LINE__, #condition))

/* board.c: storage in memory and a seeded random source, either of which can fail. */
typedef enum { KEEP_REST, ERASE_REST, GARBLE_REST } tear;

typedef struct {
    uint8_t banks[2][HB_LEDGER_BYTES];
    uint64_t seed;
    uint32_t writes, draws;
    uint32_t failing_write, failing_draw; /* counted from 1. 0 for none */
    size_t torn_at;                       /* the bytes of the failing write that are stored */
    tear tear;
    bool unreadable;
    bool forgetful[2]; /* for each bank: its writes succeed, and store nothing */
} board;

uint32_t board_draw(board *board);
void set_up(board *board, hb_config *config, const char *plan);
hb_result answer_all(hb_device *device, int64_t now, int32_t utc_offset);
unsigned outbox_size(hb_device *device, int64_t now);
hb_status status_of(hb_device *device, int64_t now, int32_t utc_offset);

/* answers.c. These draws have 53 bits. */
uint32_t row_of(const hb_question *question, double value, double other, uint64_t value_draw,
                uint64_t other_draw);

/* The suites */
void test_steps(json vectors);
void test_answers(json vectors);
void test_scenarios(json vectors);
void test_guards(void);
void test_power_cuts(size_t stride);

#endif
