/* The little that would otherwise come from a C library. */
#include "internal.h"

/* Forwards, so `to` may lie before `from` in the same array. */
void hb_copy(void *to, const void *from, size_t size)
{
    for (size_t i = 0; i < size; i++)
        ((uint8_t *)to)[i] = ((const uint8_t *)from)[i];
}

void hb_clear(void *bytes, size_t size)
{
    for (size_t i = 0; i < size; i++)
        ((uint8_t *)bytes)[i] = 0;
}

bool hb_equal(const void *a, const void *b, size_t size)
{
    for (size_t i = 0; i < size; i++)
        if (((const uint8_t *)a)[i] != ((const uint8_t *)b)[i])
            return false;
    return true;
}

/* Move up the entries behind `entry`, and clear the last. */
void hb_remove(void *array, size_t size, void *entry, size_t entry_size)
{
    uint8_t *last = (uint8_t *)array + size - entry_size, *place = entry;
    hb_copy(place, place + entry_size, (size_t)(last - place));
    hb_clear(last, entry_size);
}

void hb_put_big_endian(uint8_t *bytes, size_t size, uint32_t number)
{
    for (; size; number >>= 8)
        bytes[--size] = (uint8_t)number;
}

uint64_t hb_big_endian(const uint8_t *bytes, size_t size)
{
    uint64_t number = 0;
    for (size_t i = 0; i < size; i++)
        number = number << 8 | bytes[i];
    return number;
}
