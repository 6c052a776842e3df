"""The ages that a cohort's name stands for."""

import re

ADULT_YEARS = (18, 85)


def named_ages(cohort: str) -> tuple[float, float] | None:
    """The youngest and oldest that a name such as `18-39`, `65+` or `under 30` allows."""
    youngest, oldest = ADULT_YEARS
    name = re.sub(r"^age[sd]?|y(ears|rs)?$|[\s_]", "", cohort.strip().lower())
    if match := re.fullmatch(r"(\d{1,2})(?:-|–|to)(\d{1,2}|1[01]\d|120)", name):
        if int(match[1]) <= int(match[2]):
            return int(match[1]), int(match[2])
    elif match := re.fullmatch(r"(\d\d)(?:\+|plus)|(?:over-?|>=?)(\d\d)", name):
        least = int(match[1] or match[2])
        return least, max(oldest, least + 10)
    elif match := re.fullmatch(r"(?:under-?|<)([1-9]\d)", name):
        return (youngest if int(match[1]) > youngest + 1 else int(match[1]) // 2), int(match[1]) - 1
    return None
