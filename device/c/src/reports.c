/* A report of version 1 with one symbol, as docs/formats.md lays it out. */
#include "internal.h"

void hb_encode(const hb_unsent *unsent, uint8_t report[HB_REPORT_BYTES])
{
    report[0] = 0x52;
    report[1] = 1;
    hb_put_big_endian(report + 2, 2, unsent->cohort);
    report[4] = unsent->question;
    hb_put_big_endian(report + 5, 4, unsent->window);
    hb_copy(report + 9, unsent->nonce, sizeof unsent->nonce);
    report[25] = 2; /* Avro's length of one byte */
    report[26] = unsent->symbol;
    hb_copy(report + 27, unsent->fingerprint, sizeof unsent->fingerprint);
}
