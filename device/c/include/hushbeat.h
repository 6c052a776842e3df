/* Hushbeat for firmware: measurements in, randomized reports out. See docs/firmware.md.
 *
 * C99, with no heap, no C library and no global state. Calls on one device must not overlap.
 * `now` is Unix time in seconds, and `utc_offset` the seconds by which the wearer's wall clock is
 * ahead of it. A plan in UTC ignores the offset.
 */
#ifndef HUSHBEAT_H
#define HUSHBEAT_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#ifdef __cplusplus
extern "C" {
#endif

#define HB_PLAN_FORMAT 1 /* of the headers that `hushbeat header` writes */
#define HB_REPORT_BYTES 35
#define HB_LEDGER_BYTES 496 /* in each of the two banks */
#define HB_OPEN_PERIODS 4   /* paid for and unfinished. A further one waits for room */
#define HB_OUTBOX_REPORTS 6 /* made and unacknowledged. A further one waits for room */

/* Every epsilon is a whole number of billionths. */
#define HB_EPSILON(epsilon) ((uint64_t)((epsilon) * 1e9 + 0.5))

/* A measurement or attribute that the wearer lacks. Any NaN will do. */
#define HB_NO_VALUE hb_no_value()
double hb_no_value(void);

/* ---- A plan, as `hushbeat header` writes it ---- */

/* What `hb_answer` takes as `value` for each kind. Only those that say so read `other`. */
typedef enum {
    HB_NUMBER,     /* the measurement, unclipped */
    HB_YES_NO,     /* as for a threshold, but no value counts as no */
    HB_THRESHOLD,  /* the measurement; or if `minutes` is set, how many minutes met the limits */
    HB_BANDS,      /* the measurement */
    HB_CODES,      /* the measurement */
    HB_CATEGORY,   /* `hb_candidate` of the attribute */
    HB_REGRESSION, /* the measurement. `other` is the attribute, or `against` */
    HB_LEARNED     /* the measurement. `other` is the attribute, or `hb_candidate` of it */
} hb_kind;

typedef enum { HB_MEAN, HB_SUM, HB_LAST, HB_PERCENTILE } hb_reduction;

/* The one number that the firmware makes of a signal's readings in a span. */
typedef struct {
    const char *signal;
    const char *unit;
    double lowest, highest; /* a reading beyond these is a fault, and is left out */
    bool zero_counts;       /* otherwise 0 means no reading */
    bool additive;          /* readings are increments, as steps are */
    hb_reduction reduce;
    double percent;         /* for HB_PERCENTILE: 0 is the least, and 100 the greatest */
    uint16_t from_minute;   /* of each day, on the plan's clock. Equal ends mean the whole day, */
    uint16_t until_minute;  /* and falling ones pass midnight */
    uint16_t baseline_days; /* if set, subtract the median of that many days before the span */
} hb_measurement;

/* A table's rows follow each other, as runs of symbols with the same weight. */
#define HB_RUN(symbols, weight) ((uint64_t)((symbols) - 1) << 56 | (uint64_t)(weight))

typedef struct {
    const uint64_t *runs;
    uint32_t run_count;
    uint16_t rows, symbols;
} hb_table;

typedef struct {
    const char *name; /* empty for the plan's [heart_rate] */
    hb_kind kind;
    bool whole_period; /* its span is the period, and not a window */
    uint16_t weight;
    const hb_measurement *measurement; /* NULL for a category */
    const hb_measurement *against;     /* what gives `other`, if a signal does */
    const char *attribute;             /* NULL if it asks about none */
    const char *const *candidates;     /* a category's or a trait's, in UTF-8 and NFC */
    const double *points;              /* knots, edges or codes */
    uint16_t candidate_count, point_count;
    bool squares;                      /* a number's rounding keeps its square unbiased too */
    bool has_above, has_below;         /* which strict limits a condition or trait has */
    double above, below;
    uint32_t minutes;                  /* if set, the limits apply to each minute */
    bool consecutive;                  /* count the longest run of such minutes, and not all */
    double other_low, other_high;      /* a regression's range for `other` */
    uint16_t intervals;                /* and the spline's intervals over it */
    hb_table table;
} hb_question;

/* A plain list of cohorts is one dimension, named "cohort". */
typedef struct {
    const char *name;
    const char *const *values;
    uint16_t count;
    int32_t catch_all; /* the index of the value that stands for any other, or -1 */
} hb_dimension;

typedef struct {
    const char *name;
    uint8_t fingerprint[8];
    uint32_t window, period, origin; /* seconds */
    uint32_t last_allowance;         /* the last revision's delay, or else the grace */
    bool local_clock;
    int16_t west, east;        /* the least and greatest offset admitted, in minutes */
    uint16_t reports;          /* in a period */
    uint64_t epsilon;          /* of a period. `hb_open` holds the tables to it */
    uint64_t lifetime_epsilon; /* 0 for none */
    const hb_dimension *dimensions;
    uint8_t dimension_count;
    const hb_question *questions;
    uint8_t question_count;
} hb_plan;

/* The cohort of a wearer with these values, one for each dimension, or -1 if there is none. */
int32_t hb_cohort(const hb_plan *plan, const char *const *values);

/* The number that stands for an attribute's text: its index among the question's candidates, or
 * their count if it is unlisted. NULL and an empty text give HB_NO_VALUE. */
double hb_candidate(const hb_question *question, const char *text);

/* The time on the plan's clock, or 0 while `now` is unset. Note it when a reading is taken, and
 * never change it. */
int64_t hb_plan_time(const hb_plan *plan, int64_t now, int32_t utc_offset);

/* ---- What the firmware provides ---- */

/* Fill `bytes` from a cryptographic source, or return false. */
typedef bool (*hb_random)(void *context, uint8_t *bytes, size_t size);

/* Read or write all HB_LEDGER_BYTES of bank 0 or 1, or return false.
 *
 * A write leaves `bytes` as they are, and returns true only once it would outlive a loss of power.
 * One that fails or is cut short may leave anything in its own bank, and must not touch the other.
 * A bank that was never written reads as all 0x00 or all 0xff. One that a torn write left
 * unreadable reads as any other bytes.
 */
typedef bool (*hb_storage)(void *context, bool write, unsigned bank, uint8_t *bytes, size_t size);

typedef struct {
    const hb_plan *plan;
    const hb_plan *previous_plan; /* to finish the periods that were paid under it, or NULL */
    int32_t cohort;               /* from `hb_cohort`. A change applies from the next period */
    uint64_t max_epsilon_per_day; /* a plan that could cost more is refused */
    uint64_t lifetime_epsilon;    /* 0 for none */
    uint32_t since;               /* spans that end by then go unreported. 0 is the first tick */
    uint32_t wait_for_readings;   /* seconds from a span's end until it is due */
    hb_random random;
    hb_storage storage;
    void *context; /* passed to both */
} hb_config;

/* ---- The device's memory. Its fields are private ---- */

typedef struct {
    uint64_t epsilon;
    uint8_t fingerprint[8];
    uint32_t start, readings_from, readings_until;
    uint16_t cohort, reports; /* no reports means a free entry */
    uint16_t next, deferred;
    uint8_t question, phase[3];
} hb_period;

typedef struct {
    uint32_t deadline, window; /* no deadline means a free entry */
    uint16_t cohort;
    uint8_t question, symbol, nonce[16], fingerprint[8];
} hb_unsent;

typedef struct {
    uint64_t epsilon;
    uint32_t last, step, count, local_clock;
} hb_payments;

typedef struct {
    uint32_t format, changes;
    uint64_t epsilon;
    uint32_t spent_until, clock_reached;
    uint32_t readings_from, read_until;
    int32_t utc_offset;
    int16_t west, east;
    hb_payments payments[3];
    hb_period periods[HB_OPEN_PERIODS];
    hb_unsent outbox[HB_OUTBOX_REPORTS];
    uint8_t withdrawn, skip_period, unused[2];
    uint32_t checksum;
} hb_ledger;

typedef struct {
    hb_ledger ledger;
    const hb_config *config;
    uint32_t changes;
    uint32_t asked_period, asked_until;
    uint16_t asked_left;
    bool withdrawal_unsaved;
} hb_device;

/* ---- Calls ---- */

typedef enum {
    HB_OK,
    HB_NOTHING,        /* no slot is due, or the outbox has no such report */
    HB_BAD_CONFIG,     /* no plan, callback or such cohort; too long a wait; or it is not open */
    HB_BAD_PLAN,       /* a table exceeds the plan's epsilon, or the plan is malformed */
    HB_OVER_CAP,       /* the plan costs more than `max_epsilon_per_day` */
    HB_RANDOM_FAILED,  /* nothing was changed. Try again at the next tick */
    HB_STORAGE_FAILED, /* the change was saved whole or not at all. Try again at the next tick */
    HB_LEDGER_DAMAGED, /* neither bank can be trusted, so nothing is paid, made or offered */
    HB_NO_CLOCK        /* `hb_rejoin` needs the time */
} hb_result;

/* A report that is paid for and due. */
typedef struct {
    const hb_plan *plan;
    const hb_question *question;
    uint32_t start, end; /* the span, on the plan's clock */
    /* Of the span's readings, use only those taken in this stretch of Unix time. It leaves some
     * out only around a change to a plan with another clock, where two periods overlap. */
    uint32_t readings_from, readings_until;
} hb_slot;

typedef enum {
    HB_ACTIVE,
    HB_WAITING,
    HB_WITHDRAWN,
    HB_CLOCK_UNSET,
    HB_CLOCK_BEHIND,
    HB_LIFETIME_CAP
} hb_state;

typedef struct {
    hb_state state;
    int64_t silent_until; /* Unix time, for HB_WAITING and HB_CLOCK_BEHIND */
    bool outside_zones;   /* for HB_ACTIVE: it keeps the clock of the plan's nearest zone */
    uint64_t epsilon_spent;
} hb_status;

/* Check the plans and read the ledger, or start one on blank storage. `config` must outlive the
 * device and stay as it is. After a failure, only `hb_open` works. */
hb_result hb_open(hb_device *device, const hb_config *config);

/* Pay for the periods that have begun, and give the oldest slot that is due. Answer it, with
 * HB_NO_VALUE if need be, and call again until HB_NOTHING: silence would tell of the readings. */
hb_result hb_due(hb_device *device, int64_t now, int32_t utc_offset, hb_slot *slot);

/* Randomize the answer to the slot that `hb_due` has just given. One write saves the report and
 * drops the slot. No value can make it fail. */
hb_result hb_answer(hb_device *device, double value, double other);

/* Copy out the unacknowledged report at `index`, from 0 for the oldest. It keeps its bytes until
 * it is acknowledged, or dropped at its last deadline. */
hb_result hb_outbox(hb_device *device, int64_t now, unsigned index,
                    uint8_t report[HB_REPORT_BYTES]);

/* Forget a report. Those behind it move up. */
hb_result hb_acknowledge(hb_device *device, const uint8_t report[HB_REPORT_BYTES]);

/* Erase all slots and unsent reports, and stay silent. If it fails, the device has stopped all the
 * same until it is opened again. Call it again, after a restart too, until it succeeds. */
hb_result hb_withdraw(hb_device *device);

/* Consent again. Reports resume with the next period. */
hb_result hb_rejoin(hb_device *device, int64_t now, int32_t utc_offset);

/* Why the device is silent, if it is, and what it has spent under all plans. */
hb_result hb_get_status(hb_device *device, int64_t now, int32_t utc_offset, hb_status *status);

#ifdef __cplusplus
}
#endif

#endif
