"""Mistakes in a TOML document, put in the words of the person who wrote it."""

import difflib
import re
import unicodedata
from collections.abc import Iterator
from typing import Any, get_args

from pydantic import BaseModel, ValidationError
from pydantic_core import ErrorDetails

Path = tuple[str, ...]

_WHOLE = "Write a whole number, without quotes"
_NUMBER = "Write a number, without quotes, as in 2.5"
_TRUTH = "Write true or false, without quotes"
_TABLE = "It must be a table of keys, under a [heading] or in {{braces}}"
# By pydantic's type of error, with the names of its context.
_REMEDIES = {
    "int_type": _WHOLE,
    "int_parsing": _WHOLE,
    "int_from_float": _WHOLE,
    "int_parsing_size": "Write a smaller number",
    "float_type": _NUMBER,
    "float_parsing": _NUMBER,
    "finite_number": "Write a finite number",
    "bool_type": _TRUTH,
    "bool_parsing": _TRUTH,
    "string_type": "Write a text, in quotes",
    "string_pattern_mismatch": "Write a letter, then up to 39 letters, digits, `_` or `-`",
    "tuple_type": "It must be a list, in [square brackets]; a list of tables has [[double]] ones",
    "dict_type": _TABLE,
    "model_type": _TABLE,
    "model_attributes_type": _TABLE,
    "literal_error": "Write {expected}",
    "greater_than": "It must be above {gt}",
    "greater_than_equal": "It must be at least {ge}",
    "less_than": "It must be below {lt}",
    "less_than_equal": "It must be at most {le}",
}
_IN_PLACE_OF = {
    "Zs": "Type a plain space in its place",
    "Zl": "Start a new line in its place",
    "Zp": "Start a new line in its place",
    "Cf": "It is invisible: delete it, or type the line again",
    "Pi": 'Type a straight quote (") in its place',
    "Pf": 'Type a straight quote (") in its place',
    "Pd": "Type a plain hyphen (-) in its place",
}


def explain_syntax(error: Exception, text: str) -> str:
    """What the parser said, with any character that a word processor or web page left there."""
    lines = text.split("\n")
    place = re.search(r"at line (\d+), column (\d+)", str(error))
    number, column = map(int, place.groups()) if place else (len(lines), 0)
    line = lines[number - 1]
    suspects = [
        (index, character)
        for index, character in enumerate(line, start=1)
        if not character.isascii()
        and (index == column or unicodedata.category(character) in _IN_PLACE_OF)
    ]
    if not suspects:
        return f"{error}. Mend it and try again."
    index, character = min(suspects, key=lambda suspect: abs(suspect[0] - column))
    name = unicodedata.name(character, "character").lower()
    remedy = _IN_PLACE_OF.get(unicodedata.category(character), "Outside quotes, type plain ASCII")
    return (
        f"{error}. Line {number} has U+{ord(character):04X} ({name}) at column {index}. {remedy}."
    )


def explain_content(error: ValidationError, model: type[BaseModel]) -> str:
    """The first mistake, with the key to mend."""
    # A misspelt key also shows up as a missing one, and is the better thing to hear.
    problem = min(error.errors(), key=lambda problem: problem["type"] != "extra_forbidden")
    location, kind = _without_kind(problem["loc"], model)
    in_key = location[-1:] == ["[key]"]
    location = location[:-2] if in_key else location
    key = "".join(f"[{p + 1}]" if isinstance(p, int) else f".{p}" for p in location)[1:]
    context = problem.get("ctx", {})
    match problem["type"]:
        case "extra_forbidden":
            where = f" for the kind {kind!r}" if kind else ""
            return f"unknown key `{key}`{where}. {_suggest(location, model, kind)}"
        case "missing" if isinstance(location[-1], int):
            return f"`{key.rpartition('[')[0]}` needs two values: the lowest and the highest."
        case "missing":
            return f"`{key}` is missing. Add it."
        case "value_error":
            reason = problem["msg"].removeprefix("Value error, ")
            return f"`{key}`: {reason}." if key else f"{reason}."
        case "union_tag_not_found":
            return f"`{key}` has no `kind`. Add one."
        case "union_tag_invalid":
            kinds = context["expected_tags"]
            return f"`{key}.kind` cannot be {context['tag']!r:.60}. Write one of {kinds}."
        case "too_short":
            return f"`{key}` has too few entries. Give at least {context['min_length']}."
        case "too_long":
            return f"`{key}` has too many entries. Give at most {context['max_length']}."
        case _:
            verb = "have the key" if in_key else "be"
            return f"`{key}` cannot {verb} {_as_written(problem['input'])}. {_remedy(problem)}."


def _remedy(problem: ErrorDetails) -> str:
    context = {
        name: f"{value:,.15g}" if isinstance(value, int | float) else value
        for name, value in problem.get("ctx", {}).items()
    }
    return _REMEDIES.get(problem["type"], "Change it").format(**context)


def _as_written(value: object) -> str:
    match value:
        case bool():
            return str(value).lower()
        case dict():
            return "a table"
        case list():
            return "a list"
        case str():
            return f"{value!r:.60}"
        case int() if abs(value) > 10**60:
            return "so large"
        case _:
            return str(value)


def _without_kind(
    location: tuple[int | str, ...], model: type[BaseModel]
) -> tuple[list[int | str], str | None]:
    """pydantic puts a question's kind after its number, where the file has no such key."""
    kinds = {kind for _, kind in _keys(model) if kind}
    if len(location) > 2 and isinstance(location[1], int) and location[2] in kinds:
        return [*location[:2], *location[3:]], str(location[2])
    return list(location), None


def _suggest(location: list[int | str], model: type[BaseModel], kind: str | None) -> str:
    names = [part for part in location if isinstance(part, str)]
    known = [path for path, owner in _keys(model) if kind is None or owner == kind]

    def spelling(path: Path) -> float:
        return difflib.SequenceMatcher(None, names[-1].lower(), path[-1]).ratio()

    def likeness(path: Path) -> float:
        same_table = path[:-1] == tuple(names[:-1]) or (len(names) > 2 and path[0] == names[0])
        return spelling(path) + 0.2 * (same_table + path[-1].startswith(names[-1]))

    best = max(known, key=likeness)
    if kind and spelling(best) < 0.75:
        beside = [path for path in known if len(path) == len(names)]
        return f"It takes {', '.join(f'`{path[-1]}`' for path in beside)}."
    if (
        len(names) == 3
        and not kind
        and best[:-1] == (names[0],)
        and names[1] not in {path[-1] for path in known}
    ):
        best = (*names[:-1], best[-1])  # a table that the user names, such as [signals.NAME]
    return f"Did you mean `{'.'.join(best)}`?"


def _keys(annotation: Any, prefix: Path = ()) -> Iterator[tuple[Path, str | None]]:
    """Every key's path, with the `kind` of the table that takes it, if that has one."""
    if isinstance(annotation, type) and issubclass(annotation, BaseModel):
        fields = annotation.model_fields
        kind = get_args(fields["kind"].annotation)[0] if "kind" in fields else None
        for name, field in fields.items():
            path = (*prefix, field.alias or name)
            yield path, kind
            yield from ((inner, own or kind) for inner, own in _keys(field.annotation, path))
    else:
        for argument in get_args(annotation):
            yield from _keys(argument, prefix)
