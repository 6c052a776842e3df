/* A table's exact check, and draws from it. Both use integers alone.
 *
 * Row i gives symbol j with the chance weight[i][j] / 2^48. Any two rows are neighbours, so the
 * privacy loss is the logarithm of the largest ratio of two weights in one column.
 */
#include "internal.h"

#define TOTAL_WEIGHT (UINT64_C(1) << 48)
#define BILLION UINT64_C(1000000000)
#define LOSS_OF_ANY_TABLE 34 /* e^34 exceeds 2^48 */

/* A number with 80 bits after the point and 112 before it, lowest limb first. With limbs of 16
 * bits, a factor or divisor of 48 bits needs no more than 64 for each step. */
enum { FRACTION_LIMBS = 5, LIMBS = 12 };
typedef uint16_t fixed[LIMBS];

static uint64_t weight_of(uint64_t run) { return run & ((UINT64_C(1) << 56) - 1); }
static uint32_t length_of(uint64_t run) { return (uint32_t)(run >> 56) + 1; }

static void multiply(fixed number, uint64_t factor)
{
    uint64_t carry = 0;
    for (int i = 0; i < LIMBS; i++, carry >>= 16) {
        carry += number[i] * factor;
        number[i] = (uint16_t)carry;
    }
}

/* Rounds down. */
static void divide(fixed number, uint64_t divisor)
{
    uint64_t rest = 0;
    for (int i = LIMBS - 1; i >= 0; i--) {
        rest = rest << 16 | number[i];
        number[i] = (uint16_t)(rest / divisor);
        rest %= divisor;
    }
}

/* Returns whether the term was above zero. */
static bool add(fixed sum, const fixed term)
{
    uint32_t carry = 0, any = 0;
    for (int i = 0; i < LIMBS; i++, carry >>= 16) {
        carry += (uint32_t)sum[i] + term[i];
        sum[i] = (uint16_t)carry;
        any |= term[i];
    }
    return any != 0;
}

/* At most e^(epsilon / reports): Taylor's series, cut short, with each term rounded down. */
static void allowed_ratio(fixed sum, fixed term, uint64_t epsilon, uint16_t reports)
{
    uint64_t unit = BILLION * reports;
    if (epsilon > LOSS_OF_ANY_TABLE * unit)
        epsilon = LOSS_OF_ANY_TABLE * unit;
    hb_clear(sum, sizeof(fixed));
    hb_clear(term, sizeof(fixed));
    term[FRACTION_LIMBS] = 1;
    for (uint32_t order = 1; add(sum, term); order++) {
        multiply(term, epsilon);
        divide(term, unit);
        divide(term, order);
    }
}

static bool is_at_least(const fixed number, uint64_t whole)
{
    uint64_t own = 0;
    for (int i = LIMBS - 1; i >= FRACTION_LIMBS && own < whole; i--)
        own = own << 16 | number[i];
    return own >= whole;
}

static bool rows_are_distributions(const hb_table *table)
{
    uint32_t rows = 0, symbols = 0;
    uint64_t sum = 0;
    for (uint32_t i = 0; i < table->run_count; i++) {
        uint64_t weight = weight_of(table->runs[i]);
        symbols += length_of(table->runs[i]);
        if (weight < 1 || weight >= TOTAL_WEIGHT || symbols > table->symbols)
            return false;
        sum += weight * length_of(table->runs[i]);
        if (symbols == table->symbols) {
            if (sum != TOTAL_WEIGHT)
                return false;
            rows++;
            sum = symbols = 0;
        }
    }
    return rows == table->rows && symbols == 0;
}

/* Whether it is a table, and its loss is at most epsilon / reports. */
bool hb_table_within(const hb_table *table, uint64_t epsilon, uint16_t reports)
{
    fixed ratio, most_allowed;
    if (!table->runs || !table->rows || table->symbols > 256 || !rows_are_distributions(table))
        return false;
    allowed_ratio(ratio, most_allowed, epsilon, reports);
    for (uint32_t column = 0; column < table->symbols; column++) {
        uint64_t least = TOTAL_WEIGHT - 1, most = 0;
        uint32_t first = 0;
        for (uint32_t i = 0; i < table->run_count; i++) {
            uint64_t weight = weight_of(table->runs[i]);
            uint32_t end = first + length_of(table->runs[i]);
            if (first <= column && column < end) {
                least = weight < least ? weight : least;
                most = weight > most ? weight : most;
            }
            first = end % table->symbols;
        }
        hb_copy(most_allowed, ratio, sizeof ratio);
        multiply(most_allowed, least);
        if (!is_at_least(most_allowed, most))
            return false;
    }
    return true;
}

/* The first symbol of the row whose running sum of weights exceeds a draw of 48 bits. */
uint8_t hb_sample(const hb_table *table, uint32_t row, uint64_t draw)
{
    uint64_t place = row * TOTAL_WEIGHT + draw, passed = 0;
    uint32_t cell = 0;
    for (uint32_t i = 0; i < table->run_count; i++) {
        uint64_t weight = weight_of(table->runs[i]), share = weight * length_of(table->runs[i]);
        if (place < passed + share)
            return (uint8_t)((cell + (uint32_t)((place - passed) / weight)) % table->symbols);
        passed += share;
        cell += length_of(table->runs[i]);
    }
    return 0; /* not reached for a row of a table that passed its check */
}
