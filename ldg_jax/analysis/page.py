"""The report's files: one HTML page that holds everything, and each exhibit's PNG and CSV."""

import base64
import collections
import csv
import dataclasses
import importlib.resources
import io
import re
from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple

import jinja2
from etils import epath

from ldg_jax.analysis.intervals import Estimate
from ldg_jax.files import write_whole

_OUR_FILE = re.compile(r'<a class="ldg-file" href="([\w-]+\.(?:csv|png))">')


class Number(NamedTuple):
    """A cell of a table that is aligned right."""

    text: str = ""
    interval: str = ""
    best: bool = False


def number(value: Estimate, style: str = ",.0f", best: bool = False) -> Number:
    """The cell for an estimate, in a `format` style."""
    interval = "" if value.low is None else f"{value.low:z{style}} to {value.high:z{style}}"
    return Number(f"{value.mean:z{style}}", interval, best)


@dataclasses.dataclass(frozen=True)
class Exhibit:
    """A figure or a table."""

    name: str
    """What its files are named after."""
    title: str
    caption: str
    data: list[dict[str, Any]]
    """The rows of its CSV."""
    png: bytes = b""
    header: Sequence[str] = ()
    rows: Sequence[Sequence[str | Number]] = ()


def _inert(value: object) -> object:
    """Text that a spreadsheet would run as a formula gets a leading apostrophe."""
    is_formula = isinstance(value, str) and re.match(r"\s*[=+\-@]|[\t\r]", value)
    return f"'{value}" if is_formula else value


def _csv(rows: list[dict[str, Any]]) -> str:
    file, names = io.StringIO(), list(dict.fromkeys(name for row in rows for name in row))
    lines: list[list[Any]] = [names, *([row.get(name) for name in names] for row in rows)]
    csv.writer(file).writerows(map(_inert, line) for line in lines)
    return file.getvalue()


def write_page(
    folder: epath.Path, summary: str, sections: Mapping[str, list[Exhibit]]
) -> epath.Path:
    """Writes the sections that have exhibits, and gives the page's path."""
    uses: collections.Counter[str] = collections.Counter()

    def save(exhibit: Exhibit) -> dict[str, Any]:
        stem = re.sub(r"[^a-z0-9]+", "-", exhibit.name.lower())[:80].strip("-")
        uses[stem] += 1
        stem += f"_{uses[stem]}" * (uses[stem] > 1)
        write_whole(folder / f"{stem}.csv", _csv(exhibit.data).encode(errors="replace"))
        if exhibit.png:
            write_whole(folder / f"{stem}.png", exhibit.png)
        return vars(exhibit) | {"stem": stem, "png": base64.b64encode(exhibit.png).decode()}

    saved = {title: list(map(save, exhibits)) for title, exhibits in sections.items() if exhibits}
    source = (importlib.resources.files(__package__) / "page.html").read_text("utf-8")
    template = jinja2.Template(source, autoescape=True, trim_blocks=True, lstrip_blocks=True)
    text, page = template.render(summary=summary, sections=saved), folder / "report.html"
    earlier = page.read_bytes().decode(errors="replace") if page.exists() else ""
    write_whole(page, text.encode(errors="replace"))
    # What only the last report here wrote would pass for a part of this one.
    for name in set(_OUR_FILE.findall(earlier)) - set(_OUR_FILE.findall(text)):
        (folder / name).unlink(missing_ok=True)
    return page
