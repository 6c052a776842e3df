#include "test.h"

#include "plans.h"

/* The Makefile turns each file of vectors into a list of its bytes. */
static const unsigned char steps[] = {
#include "device.bytes"
    0};
static const unsigned char answers[] = {
#include "answers.bytes"
    0};
static const unsigned char scenarios[] = {
#include "ledger.bytes"
    0};

json subject;

void print_number(uint32_t number)
{
    char digit[2] = {(char)('0' + number % 10), 0};
    if (number > 9)
        print_number(number / 10);
    print(digit);
}

void fail(const char *file, int line, const char *condition)
{
    print(file), print(":"), print_number((uint32_t)line), print(": failed: "), print(condition);
    print("\n");
    for (char letter[2] = {0}; subject && (*letter = *subject++) && *letter != '\n';)
        print(letter);
    print("\n");
    quit(false);
}

void report_passed(const char *what, uint32_t count)
{
    subject = NULL;
    CHECK(count > 0);
    print("passed "), print_number(count), print(" "), print(what), print("\n");
}

const hb_plan *plan_named(const char *name)
{
    for (size_t i = 0; i < HB_COUNT(plans); i++)
        for (size_t at = 0; plans[i].name[at] == name[at]; at++)
            if (!name[at])
                return plans[i].plan;
    CHECK(!"a lock of that name is in plans.h");
    return NULL;
}

const hb_plan *plan_of(json name)
{
    char text[32];
    json_text(name, text, sizeof text);
    return plan_named(text);
}

void run_quick_tests(void)
{
    test_steps((json)steps);
    test_answers((json)answers);
    test_scenarios((json)scenarios);
    test_guards();
    test_power_cuts(149);
}
