#define _DEFAULT_SOURCE
#include "phone.h"

#include <fcntl.h>
#include <stdlib.h>
#include <string.h>
#include <sys/file.h>
#include <unistd.h>

#include "plan.h"

static int banks[2] = {-1, -1};
static hb_device device;

static bool draw(void *context, uint8_t *bytes, size_t size)
{
    (void)context;
    arc4random_buf(bytes, size);
    return true;
}

static bool make_durable(int file)
{
#ifdef F_FULLFSYNC /* Apple's fsync stops at the drive's cache */
    return fcntl(file, F_FULLFSYNC) == 0;
#else
    return fsync(file) == 0;
#endif
}

static bool store(void *context, bool write, unsigned bank, uint8_t *bytes, size_t size)
{
    (void)context;
    if (write)
        return pwrite(banks[bank], bytes, size, 0) == (ssize_t)size && make_durable(banks[bank]);
    memset(bytes, 0, size); /* a new file is a blank bank */
    return pread(banks[bank], bytes, size, 0) >= 0;
}

/* The lock keeps out the app's other processes: two on one ledger could both answer a slot. */
static bool open_banks(const char *path)
{
    int folder = open(path, O_RDONLY | O_CLOEXEC);
    bool opened;
    for (int bank = 0; bank < 2; bank++) {
        if (banks[bank] >= 0)
            close(banks[bank]);
        banks[bank] =
            openat(folder, bank ? "ledger-1" : "ledger-0", O_RDWR | O_CREAT | O_CLOEXEC, 0600);
    }
    opened = banks[0] >= 0 && banks[1] >= 0 && flock(banks[0], LOCK_EX | LOCK_NB) == 0 &&
             make_durable(folder);
    if (folder >= 0)
        close(folder);
    return opened;
}

static hb_config config = {
    .plan = &hushbeat_plan,
    .max_epsilon_per_day = HB_EPSILON(4),
    .random = draw,
    .storage = store,
};

hb_result phone_open(const char *folder, const char *const *cohort, size_t dimensions)
{
    memset(&device, 0, sizeof device);
    if (dimensions != hushbeat_plan.dimension_count)
        return HB_BAD_CONFIG;
    config.cohort = hb_cohort(&hushbeat_plan, cohort);
    return open_banks(folder) ? hb_open(&device, &config) : HB_STORAGE_FAILED;
}

hb_device *phone_device(void) { return &device; }
