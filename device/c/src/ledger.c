/* The ledger in two banks of storage. Every call loads it, changes it and saves it.
 *
 * A change is written to one bank and then to the other, and nothing is done on the strength of it
 * until both hold it. So a sound bank is never behind anything that has left the device, whether
 * the other was torn by a loss of power or has decayed since. Taking the newer of two alternating
 * banks would not do: decay in the newer one would undo a payment.
 */
#include "internal.h"

/* The members' sizes add up to this, so there is no padding, and every compiler for processors of
 * one byte order lays it out alike. */
HB_REQUIRE(ledger_without_padding, sizeof(hb_ledger) == HB_LEDGER_BYTES);

#define FORMAT UINT32_C(0x014c4248) /* "HBL" and the version, on a little-endian processor */

typedef enum { UNREADABLE, BLANK, UNSOUND, SOUND } bank_state;

/* The CRC-32 of IEEE 802.3, over all but the checksum itself, four bits at a time. */
static uint32_t checksum(const hb_ledger *ledger)
{
    static const uint32_t steps[16] = {
        0x00000000, 0x1db71064, 0x3b6e20c8, 0x26d930ac, 0x76dc4190, 0x6b6b51f4,
        0x4db26158, 0x5005713c, 0xedb88320, 0xf00f9344, 0xd6d6a3e8, 0xcb61b38c,
        0x9b64c2b0, 0x86d3d2d4, 0xa00ae278, 0xbdbdf21c,
    };
    uint32_t crc = UINT32_MAX;
    for (size_t i = 0; i < offsetof(hb_ledger, checksum); i++) {
        crc ^= ((const uint8_t *)ledger)[i];
        crc = crc >> 4 ^ steps[crc & 15];
        crc = crc >> 4 ^ steps[crc & 15];
    }
    return ~crc;
}

static bool transfer(hb_device *device, bool write, unsigned bank)
{
    const hb_config *config = device->config;
    return config->storage(config->context, write, bank, (uint8_t *)&device->ledger,
                           HB_LEDGER_BYTES);
}

static bank_state read_bank(hb_device *device, unsigned bank)
{
    const uint8_t *bytes = (const uint8_t *)&device->ledger;
    if (!transfer(device, false, bank))
        return UNREADABLE;
    if (device->ledger.format == FORMAT && device->ledger.checksum == checksum(&device->ledger))
        return SOUND;
    if ((bytes[0] == 0 || bytes[0] == 0xff) && hb_equal(bytes, bytes + 1, HB_LEDGER_BYTES - 1))
        return BLANK;
    return UNSOUND;
}

static hb_result write_both(hb_device *device)
{
    device->ledger.changes++;
    device->ledger.checksum = checksum(&device->ledger);
    if (!transfer(device, true, 0) || !transfer(device, true, 1))
        return HB_STORAGE_FAILED;
    device->changes = device->ledger.changes;
    return HB_OK;
}

/* Something in bank 0 alone is a first write that was torn. In case it is all that is left of a
 * ledger, the new one leaves out the present period. */
static hb_result start(hb_device *device, bank_state first)
{
    hb_clear(&device->ledger, sizeof device->ledger);
    device->ledger.format = FORMAT;
    device->ledger.skip_period = first != BLANK;
    return write_both(device);
}

/* It is read back, since a worn or protected page can take a write and keep its old bytes. */
static bool mend(hb_device *device, unsigned bank)
{
    uint32_t written = device->ledger.checksum;
    return transfer(device, true, bank) && read_bank(device, bank) == SOUND &&
           device->ledger.checksum == written;
}

/* Leaves both banks sound and equal, so that the next write can be torn safely. */
hb_result hb_load(hb_device *device, bool opening)
{
    hb_ledger *ledger = &device->ledger;
    bank_state second = read_bank(device, 1), first;
    uint32_t second_changes = ledger->changes, second_checksum = ledger->checksum;
    unsigned stale = 1;
    first = read_bank(device, 0);
    if (first == UNREADABLE || second == UNREADABLE)
        return HB_STORAGE_FAILED;
    if (first != SOUND && second != SOUND)
        return opening && second == BLANK ? start(device, first) : HB_LEDGER_DAMAGED;
    if (first != SOUND || (second == SOUND && second_changes > ledger->changes)) {
        if (read_bank(device, 1) != SOUND)
            return HB_STORAGE_FAILED;
        stale = 0;
    }
    if (ledger->changes < device->changes)
        return HB_LEDGER_DAMAGED; /* an older copy, or storage that only claims to write */
    if (stale == 0 || second != SOUND || second_checksum != ledger->checksum)
        if (!mend(device, stale))
            return HB_STORAGE_FAILED;
    device->changes = ledger->changes;
    return HB_OK;
}

/* Writes only if something has changed. */
hb_result hb_save(hb_device *device)
{
    return device->ledger.checksum == checksum(&device->ledger) ? HB_OK : write_both(device);
}
