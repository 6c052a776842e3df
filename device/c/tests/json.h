/* Just enough JSON to read the vectors in place. A value is a pointer to its first character. */
#ifndef JSON_H
#define JSON_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

typedef const char *json;

json json_get(json object, const char *key); /* NULL if either is absent */
json json_first(json array);                 /* NULL if it is empty */
json json_next(json element);                /* NULL after the last */
bool json_is(json value, const char *text);
double json_number(json value, double otherwise); /* exact for up to 15 digits, or 2^53 */
void json_text(json value, char *text, size_t size);
void json_hex(json value, uint8_t *bytes, size_t size);

#define JSON_EACH(element, array) \
    for (json element = json_first(array); element; element = json_next(element))

#endif
