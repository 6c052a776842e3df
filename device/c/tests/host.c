/* The tests as a program: `tests`, `tests --power-cuts`, or `tests SCENARIOS.json`. */
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "test.h"

void print(const char *text) { fputs(text, stdout); }
void quit(bool passed) { exit(passed ? EXIT_SUCCESS : EXIT_FAILURE); }

int main(int count, char **arguments)
{
    static char text[1 << 24];
    FILE *file;
    if (count < 2) {
        run_quick_tests();
    } else if (!strcmp(arguments[1], "--power-cuts")) {
        test_power_cuts(1);
    } else {
        CHECK((file = fopen(arguments[1], "rb")) != NULL);
        CHECK(fread(text, 1, sizeof text - 1, file) > 0 && feof(file) && !fclose(file));
        test_scenarios(text);
    }
    return EXIT_SUCCESS;
}
