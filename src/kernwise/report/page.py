"""The page that every report shares."""

import base64
import io
import os
import warnings
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from importlib import metadata, resources
from typing import TYPE_CHECKING

from kernwise.storage import atomic_path

if TYPE_CHECKING:
    from matplotlib.axes import Axes


@dataclass(frozen=True)
class Picture:
    """A plot, as a function that draws on the axes that it is given. It is drawn only if the page is written."""

    draw: "Callable[[Axes], object]"
    caption: str
    wide: bool = False

    def data_url(self) -> str:
        import matplotlib
        from matplotlib.figure import Figure

        # Labels stay text in the SVG, so the browser finds fonts for scripts that matplotlib's own font lacks.
        settings = {"svg.fonttype": "none", "svg.hashsalt": "kernwise", "text.usetex": False, "text.parse_math": True}
        # Dates written in full run into each other at the turn of a month.
        settings["date.converter"] = "concise"
        with matplotlib.rc_context(settings), warnings.catch_warnings():  # type: ignore[arg-type]
            warnings.filterwarnings("ignore", "Glyph .* missing from")
            figure = Figure(figsize=(9.6 if self.wide else 4.7, 3.7), layout="constrained")
            self.draw(figure.subplots())
            svg = io.BytesIO()
            figure.savefig(svg, format="svg", dpi=150, metadata={"Date": None})
        return "data:image/svg+xml;base64," + base64.b64encode(svg.getvalue()).decode()


@dataclass(frozen=True)
class Section:
    """A heading over paragraphs, a table whose first row is its header, and pictures. All strings are plain text."""

    title: str
    paragraphs: Sequence[str] = ()
    table: Sequence[Sequence[str]] = ()
    pictures: Sequence[Picture] = ()


@dataclass(frozen=True)
class Report:
    """One page: the finding in a sentence, then its sections. It has no script and loads nothing."""

    title: str
    finding: str
    sections: Sequence[Section]

    def html(self) -> str:
        import jinja2

        source = resources.files(__package__).joinpath("page.html").read_text(encoding="utf-8")
        template = jinja2.Template(source, autoescape=True, trim_blocks=True, undefined=jinja2.StrictUndefined)
        return template.render(report=self, version=metadata.version("kernwise"))

    def write(self, path: str | os.PathLike[str]) -> None:
        page = self.html()
        with atomic_path(path) as scratch:
            scratch.write_text(page, encoding="utf-8", errors="replace")
