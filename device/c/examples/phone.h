/* The library on a phone: the system's random source, and the ledger in two files. */
#include "hushbeat.h"

/* Open the app's one device, on the plan in plan.h. `folder` must be left out of backups, and
 * `cohort` has a value for each of the plan's `dimensions`. While another process has the folder
 * open, this gives HB_STORAGE_FAILED. */
hb_result phone_open(const char *folder, const char *const *cohort, size_t dimensions);

hb_device *phone_device(void);
