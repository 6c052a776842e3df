"""TOML documents, read strictly and with errors that name the key to mend."""

import difflib
import tomllib
import unicodedata
import warnings
from collections.abc import Callable, Iterator
from typing import Annotated, Any, TypeVar, get_args

from pydantic import (
    AfterValidator,
    BaseModel,
    BeforeValidator,
    ConfigDict,
    PlainSerializer,
    ValidationError,
)
from pydantic_core import ErrorDetails

from hushbeat_privacy.errors import UserError
from hushbeat_privacy.text import decode
from hushbeat_privacy.times import format_duration, parse_duration

MAX_DOCUMENT_BYTES = 1_000_000


class Section(BaseModel):
    """A frozen table of a document, in which an unknown key is an error."""

    model_config = ConfigDict(frozen=True, extra="forbid", allow_inf_nan=False)


def _seconds(value: object) -> int:
    if not isinstance(value, str):
        raise ValueError('write a duration in quotes, with its unit, such as "15m"')
    try:
        return parse_duration(value)
    except UserError as error:
        raise ValueError(str(error).removesuffix(".")) from None


def _label(text: str) -> str:
    if not text.strip() or len(text) > 100:
        raise ValueError("a name has 1 to 100 characters, and not only spaces")
    if any(unicodedata.category(character) in ("Cc", "Cs") for character in text):
        raise ValueError("a name cannot hold line breaks or other control characters")
    return text


Label = Annotated[str, AfterValidator(_label)]
Duration = Annotated[int, BeforeValidator(_seconds), PlainSerializer(format_duration)]
Model = TypeVar("Model", bound=BaseModel)


def parse_toml(
    data: bytes, model: type[Model], source: str, note: Callable[[str], None] = warnings.warn
) -> Model:
    """Validate a TOML file's bytes. `note` is given what the user should hear about the file."""
    if len(data) > MAX_DOCUMENT_BYTES:
        raise UserError(f"{source} is larger than 1 MB. Check that this is the right file.")
    text, encoding_note = decode(data, source)
    if encoding_note:
        note(encoding_note)
    try:
        document = tomllib.loads(text)
    except (tomllib.TOMLDecodeError, RecursionError) as error:
        raise UserError(f"{source} is not valid TOML: {error}. Mend it and try again.") from None
    try:
        return model.model_validate(document)
    except ValidationError as error:
        # A misspelt key also shows up as a missing one, and is the better thing to hear.
        first = min(error.errors(), key=lambda problem: problem["type"] != "extra_forbidden")
        raise UserError(f"{source}: {_explain(first, model)}") from None


def _explain(problem: ErrorDetails, model: type[BaseModel]) -> str:
    key = "".join(f"[{p + 1}]" if isinstance(p, int) else f".{p}" for p in problem["loc"])[1:]
    match problem["type"]:
        case "extra_forbidden":
            return f"unknown key `{key}`. {_suggest(problem['loc'], model)}"
        case "missing":
            return f"`{key}` is missing. Add it."
        case "value_error":
            reason = problem["msg"].removeprefix("Value error, ")
            return f"`{key}`: {reason}." if key else f"{reason}."
        case "union_tag_not_found":
            return f"`{key}` has no `kind`. Add one."
        case _:
            wanted = problem["msg"].replace("Input should", "It should", 1)
            return f"`{key}` cannot be {problem['input']!r:.60}. {wanted}."


def _suggest(location: tuple[int | str, ...], model: type[BaseModel]) -> str:
    names = [part for part in location if isinstance(part, str)]
    known = list(_keys(model))

    def likeness(path: tuple[str, ...]) -> float:
        same_table = path[:-1] == tuple(names[:-1]) or (len(names) > 2 and path[0] == names[0])
        spelling = difflib.SequenceMatcher(None, names[-1].lower(), path[-1]).ratio()
        return spelling + 0.2 * (same_table + path[-1].startswith(names[-1]))

    return f"Did you mean `{'.'.join(max(known, key=likeness))}`?"


def _keys(annotation: Any, prefix: tuple[str, ...] = ()) -> Iterator[tuple[str, ...]]:
    if isinstance(annotation, type) and issubclass(annotation, BaseModel):
        for name, field in annotation.model_fields.items():
            path = (*prefix, field.alias or name)
            yield path
            yield from _keys(field.annotation, path)
    else:
        for argument in get_args(annotation):
            yield from _keys(argument, prefix)
