/* All the RAM that the library needs of its caller, for `make size`. */
#include "hushbeat.h"

hb_device device;
hb_config config;
hb_slot slot;
uint8_t report[HB_REPORT_BYTES];
