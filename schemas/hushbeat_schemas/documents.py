"""TOML documents, read strictly and with errors that name the key to mend."""

import tomllib
import warnings
from collections.abc import Callable
from typing import Any, TypeVar

from pydantic import BaseModel, ValidationError

from hushbeat_core.errors import UserError
from hushbeat_core.text import decode
from hushbeat_schemas.mistakes import explain_content, explain_syntax

MAX_DOCUMENT_BYTES = 1_000_000
Model = TypeVar("Model", bound=BaseModel)


def parse_toml(
    data: bytes, model: type[Model], source: str, note: Callable[[str], None] = warnings.warn
) -> Model:
    """Validate a TOML file's bytes. `note` is given what the user should hear about the file."""
    return validated(read_toml(data, source, note), model, source)


def read_toml(data: bytes, source: str, note: Callable[[str], None]) -> dict[str, Any]:
    if len(data) > MAX_DOCUMENT_BYTES:
        raise UserError(f"{source} is larger than 1 MB. Check that this is the right file.")
    text, encoding_note = decode(data, source)
    if encoding_note:
        note(encoding_note)
    try:
        return tomllib.loads(text)
    except tomllib.TOMLDecodeError as error:
        raise UserError(f"{source} is not valid TOML: {explain_syntax(error, text)}") from None
    except (ValueError, RecursionError):
        raise UserError(
            f"{source} has a number too long or lists too deep to read. Check that this is the "
            "right file."
        ) from None


def validated(document: dict[str, Any], model: type[Model], source: str) -> Model:
    try:
        return model.model_validate(document)
    except ValidationError as error:
        raise UserError(f"{source}: {explain_content(error, model)}") from None
