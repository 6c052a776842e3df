/* What the library's files share. */
#ifndef HUSHBEAT_INTERNAL_H
#define HUSHBEAT_INTERNAL_H

#include "hushbeat.h"

#define HB_DAY 86400
#define HB_COUNT(array) (sizeof(array) / sizeof *(array))

/* Fails to compile unless the condition holds. */
#define HB_REQUIRE(name, condition) typedef char hb_require_##name[(condition) ? 1 : -1]

static inline int64_t hb_min(int64_t a, int64_t b) { return a < b ? a : b; }
static inline int64_t hb_max(int64_t a, int64_t b) { return a > b ? a : b; }

/* bytes.c */
void hb_copy(void *to, const void *from, size_t size);
void hb_clear(void *bytes, size_t size);
bool hb_equal(const void *a, const void *b, size_t size);
void hb_remove(void *array, size_t size, void *entry, size_t entry_size);
void hb_put_big_endian(uint8_t *bytes, size_t size, uint32_t number);
uint64_t hb_big_endian(const uint8_t *bytes, size_t size);

/* clock.c */
bool hb_clock_is_set(int64_t now);
int32_t hb_admitted(int32_t utc_offset, int16_t west, int16_t east);
int32_t hb_offset(const hb_plan *plan, int32_t utc_offset);
int64_t hb_period_start(const hb_plan *plan, int64_t time);
int64_t hb_period_ceil(const hb_plan *plan, int64_t time);
int32_t hb_delay(const hb_plan *plan);

/* tables.c */
bool hb_table_within(const hb_table *table, uint64_t epsilon, uint16_t reports);
uint8_t hb_sample(const hb_table *table, uint32_t row, uint64_t draw);

/* questions.c */
typedef struct {
    double value, other;
    uint8_t value_draw[7], other_draw[7]; /* big-endian. Rounding uses the first 53 bits */
} hb_input;

uint32_t hb_rows_needed(const hb_question *question);
uint32_t hb_row(const hb_question *question, const hb_input *input);

/* plans.c */
bool hb_plan_is_sound(const hb_plan *plan);
uint32_t hb_cohort_count(const hb_plan *plan);

/* reports.c */
void hb_encode(const hb_unsent *unsent, uint8_t report[HB_REPORT_BYTES]);

/* ledger.c */
hb_result hb_load(hb_device *device, bool opening);
hb_result hb_save(hb_device *device);

/* schedule.c. Those that return a bool return false if the random source fails. */
uint32_t hb_window_of(uint32_t phase, uint32_t windows, uint16_t reports, uint16_t index);
uint32_t hb_slot_start(const hb_period *period, const hb_plan *plan);
uint32_t hb_slot_end(const hb_period *period, const hb_plan *plan);
uint16_t hb_slots_left(const hb_period *period);
bool hb_below(const hb_config *config, uint32_t bound, uint32_t *draw);
bool hb_draw_schedule(const hb_config *config, hb_period *period, const hb_plan *plan);
bool hb_drop_slot(const hb_config *config, hb_period *period, const hb_plan *plan);
bool hb_drop_slots_until(const hb_config *config, hb_period *period, const hb_plan *plan,
                         int64_t end);

/* daily_cap.c */
bool hb_paid_by_local_clock(const hb_ledger *ledger);
int64_t hb_first_date_with_room(const hb_ledger *ledger, int64_t date, uint64_t room);
void hb_note_payment(hb_ledger *ledger, const hb_plan *plan, uint32_t date);

/* budget.c */
bool hb_within_daily_cap(const hb_config *config);
bool hb_can_pay(const hb_device *device);
void hb_note_clock(hb_device *device, int64_t now, int32_t utc_offset);
void hb_advance(hb_ledger *ledger, int64_t until);
bool hb_pay(hb_device *device, uint32_t now, int32_t utc_offset);

#endif
