"""The statement's HTML. Every text is escaped here."""

import re
from collections.abc import Iterable, Sequence
from html import escape
from importlib.resources import files

Point = tuple[str, str]  # a lead in bold, and the rest


def page(title: str, *markup: str) -> str:
    style = files(__package__).joinpath("page.css").read_text(encoding="utf-8")
    return (
        '<!doctype html>\n<html lang="en"><head><meta charset="utf-8">'
        '<meta name="viewport" content="width=device-width, initial-scale=1">'
        '<meta http-equiv="Content-Security-Policy" '
        "content=\"default-src 'none'; style-src 'unsafe-inline'\">"
        f"<title>{escape(title)}</title><style>{style}</style></head>\n"
        f"<body><h1>{escape(title)}</h1>{''.join(markup)}</body></html>\n"
    )


def section(title: str, *markup: str, kind: str = "") -> str:
    return f'<section class="{kind}"><h2>{escape(title)}</h2>{"".join(markup)}</section>\n'


def paragraph(text: str, kind: str = "") -> str:
    return f'<p class="{kind}">{_prose(text)}</p>'


def points(items: Iterable[Point]) -> str:
    listed = (f"<li><b>{escape(lead)}</b> {_prose(rest)}</li>" for lead, rest in items)
    return f"<ul>{''.join(listed)}</ul>"


def table(heads: Sequence[str], rows: Iterable[Sequence[str]], kind: str = "") -> str:
    def row(tag: str, cells: Sequence[str]) -> str:
        return f"<tr>{''.join(f'<{tag}>{escape(cell)}</{tag}>' for cell in cells)}</tr>"

    body = "".join(row("td", cells) for cells in rows)
    return f'<table class="{kind}">{row("th", heads) if heads else ""}{body}</table>'


def _prose(text: str) -> str:
    """Escaped, and with no line break inside `ε = 8`."""
    return re.sub(r"[εδρ] = [\d.e-]+", r'<span class="unbroken">\g<0></span>', escape(text))
