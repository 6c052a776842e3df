/* The vectors' strings have no escapes. */
#include "json.h"

static json trimmed(json at)
{
    while (*at == ' ' || *at == '\n' || *at == '\r' || *at == ':')
        at++;
    return at;
}

static json after_string(json at)
{
    while (*++at != '"')
        ;
    return at + 1;
}

json json_first(json array)
{
    json first = trimmed(array + 1);
    return *first == ']' || *first == '}' ? NULL : first;
}

json json_next(json at)
{
    for (int depth = 0; depth || *at != ','; at = *at == '"' ? after_string(at) : at + 1) {
        depth += (*at == '[' || *at == '{') - (*at == ']' || *at == '}');
        if (depth < 0)
            return NULL;
    }
    return trimmed(at + 1);
}

json json_get(json object, const char *key)
{
    if (object)
        JSON_EACH(member, object)
            if (json_is(member, key))
                return trimmed(after_string(member));
    return NULL;
}

bool json_is(json value, const char *text)
{
    if (!value || *value++ != '"')
        return false;
    for (; *text; text++)
        if (*text != *value++)
            return false;
    return *value == '"';
}

double json_number(json at, double otherwise)
{
    double number = 0, scale = 1;
    int power = 0;
    bool fraction = false;
    if (!at || *at == 'n')
        return otherwise;
    if (*at == '-')
        return -json_number(at + 1, 0);
    for (; (*at >= '0' && *at <= '9') || *at == '.'; at++) {
        if (*at != '.') {
            number = number * 10 + (*at - '0');
            power -= fraction;
        }
        fraction |= *at == '.';
    }
    if (*at == 'e')
        power += (int)json_number(at + 1 + (at[1] == '+'), 0);
    for (int i = power < 0 ? -power : power; i; i--)
        scale *= 10;
    return power < 0 ? number / scale : number * scale;
}

void json_text(json value, char *text, size_t size)
{
    while (--size && *++value != '"')
        *text++ = *value;
    *text = 0;
}

static int digit(char letter) { return letter <= '9' ? letter - '0' : letter - 'a' + 10; }

void json_hex(json value, uint8_t *bytes, size_t size)
{
    for (size_t i = 0; i < size; i++)
        bytes[i] = (uint8_t)(16 * digit(value[1 + 2 * i]) + digit(value[2 + 2 * i]));
}
