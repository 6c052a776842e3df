"""TOML documents, read strictly and with errors that name the key to mend."""

import tomllib
import unicodedata
import warnings
from collections.abc import Callable
from typing import Annotated, TypeVar

from pydantic import (
    AfterValidator,
    BaseModel,
    BeforeValidator,
    ConfigDict,
    PlainSerializer,
    ValidationError,
)

from hushbeat_core.errors import UserError
from hushbeat_core.text import decode
from hushbeat_core.times import format_duration, parse_duration
from hushbeat_schemas.mistakes import explain_content, explain_syntax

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
    except tomllib.TOMLDecodeError as error:
        raise UserError(f"{source} is not valid TOML: {explain_syntax(error, text)}") from None
    except (ValueError, RecursionError):
        raise UserError(
            f"{source} has a number too long or lists too deep to read. Check that this is the "
            "right file."
        ) from None
    try:
        return model.model_validate(document)
    except ValidationError as error:
        raise UserError(f"{source}: {explain_content(error, model)}") from None
