"""Writing the statement of a plan file, or of a design that has no file yet."""

from pathlib import Path
from typing import Any

from hushbeat.files import output
from hushbeat.plans import lock_of
from hushbeat.statement.facts import StudyFacts
from hushbeat.statement.page import statement_page
from hushbeat_core.errors import UserError
from hushbeat_privacy.derive import derive
from hushbeat_privacy.study.brief import parse_study_duration
from hushbeat_schemas.files import File, lock_path
from hushbeat_schemas.locks import Lock
from hushbeat_schemas.plans import parse_plan


def write_statement(plan: File | dict[str, Any], out: File, *, duration: str | None = None) -> str:
    """Write the page of `hushbeat plan --statement`, and say which plan it describes.

    `plan` is a plan's file, or what `design_study` returned, for its chosen design. Without a
    `duration`, the figures are for that study, or up to the plan's caps, or else for a year.
    """
    if isinstance(plan, dict):
        lock = Lock.of(derive(parse_plan(plan["plan"].encode(), "The design")))
        model = plan["designs"][plan["chosen"]]["trust_model"]
        subject, locked = f"the best {model} design that was proposed for this study", False
        duration = duration or plan["duration"]
    else:
        lock, locked = lock_of(plan), lock_path(plan).exists()
        subject = f"the plan in {Path(plan).name}, as it is written"
    seconds = None if duration is None else parse_study_duration(duration)
    lock.check_local()
    lock.check_release()
    page = statement_page(StudyFacts(lock, seconds), subject, locked=locked)
    _check_place(out)
    with output(Path(out)) as file:
        file.write(page.encode(errors="replace"))
    return subject


def _check_place(out: File) -> None:
    """Refuse to replace a plan, a lock or a store, or to pass a page off as a document."""
    path = Path(out)
    if path.suffix.lower() in (".pdf", ".doc", ".docx", ".odt"):
        raise UserError(
            f"The statement is a web page, and would not open as {path.name}. Give a name that "
            "ends in .html, and print that to PDF from a browser."
        )
    if path.is_file() and path.stat().st_size and path.suffix.lower() not in (".html", ".htm"):
        with path.open("rb") as file:
            if not file.read(20).lower().startswith(b"<!doctype html"):
                raise UserError(
                    f"{out} exists and is no HTML page. Give a name that ends in .html."
                )
