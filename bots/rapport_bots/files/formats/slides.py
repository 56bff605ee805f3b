"""PowerPoint decks, through python-pptx: each slide's text, tables, charts' numbers and notes."""

import io
from collections.abc import Iterable, Iterator
from typing import Any

import pptx
from pptx.shapes.graphfrm import GraphicFrame
from pptx.shapes.group import GroupShape
from pptx.shapes.picture import Picture

from rapport_bots.files.formats.html import picture_mark
from rapport_bots.files.sections import Section


def read(data: bytes) -> Iterator[Section]:
    for number, slide in enumerate(pptx.Presentation(io.BytesIO(data)).slides, 1):
        lines = list(_lines(slide.shapes))
        notes = slide.notes_slide.notes_text_frame if slide.has_notes_slide else None
        if notes is not None and notes.text.strip():
            lines.append(f"[Speaker's notes] {notes.text}")
        yield Section(f"slide {number}", "\n".join(filter(None, lines)).replace("\v", "\n"))


def _lines(shapes: Iterable[Any]) -> Iterator[str]:
    for shape in shapes:
        if isinstance(shape, GroupShape):
            yield from _lines(shape.shapes)
        elif isinstance(shape, Picture):
            yield picture_mark("".join(shape.element.xpath(".//p:cNvPr/@descr")))
        elif shape.has_text_frame:
            yield shape.text_frame.text
        elif isinstance(shape, GraphicFrame) and shape.has_table:
            yield from (_row(cell.text for cell in row.cells) for row in shape.table.rows)
        elif isinstance(shape, GraphicFrame):
            yield from _chart(shape.chart) if shape.has_chart else ["[A diagram, not shown]"]


def _chart(chart: Any) -> list[str]:
    lines = [f"[Chart] {chart.chart_title.text_frame.text if chart.has_title else ''}"]
    try:
        for plot in chart.plots:
            lines.append(_row(["", *plot.categories]))
            lines += [_row([series.name, *series.values]) for series in plot.series]
    except (NotImplementedError, ValueError):  # the library knows no three-dimensional ones
        lines.append("[Its numbers are not shown]")
    return lines


def _row(cells: Iterable[object]) -> str:
    texts = (" ".join(str("" if cell is None else cell).split()) for cell in cells)
    return f"| {' | '.join(texts)} |"
