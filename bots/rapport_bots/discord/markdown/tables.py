"""Lay a table out in fixed-width text, as Discord draws none."""

from collections.abc import Iterator, Sequence

from wcwidth import center, ljust, rjust, width

from rapport_bots.markdown.splitter import utf16_length

MAX_PADDED = 60  # one long cell sticks out, instead of widening every row

_ALIGN = {"text-align:right": rjust, "text-align:center": center}

Row = Sequence[str]


def lay_out(header: Row, rows: Sequence[Row], styles: Row, room: int) -> Iterator[str]:
    """Yield aligned tables, each under the header and within `room` unless one row overflows it.

    Each is aligned by itself, so a row that arrives later never changes an earlier message.
    """
    start = 0
    if utf16_length(_grid([header], styles)) > room // 2:  # repeating it would crowd out the rows
        yield "\n".join(" | ".join(row).rstrip(" |") for row in (header, *rows))
        return
    while True:
        end = _last_fitting(header, rows, start, styles, room)
        yield _grid([header, *rows[start:end]], styles)
        if end >= len(rows):
            return
        start = end


def _last_fitting(header: Row, rows: Sequence[Row], start: int, styles: Row, room: int) -> int:
    """Find by bisection where the rows that fit end. One row is always taken."""
    low, high = start + 1, min(len(rows), start + room)
    while low < high:
        middle = min((low + high + 1) // 2, 2 * low - start + 8)
        if utf16_length(_grid([header, *rows[start:middle]], styles)) <= room:
            low = middle
        else:
            high = middle - 1
    return low


def _grid(rows: Sequence[Row], styles: Row) -> str:
    widths = [min(MAX_PADDED, max(map(width, column))) for column in zip(*rows, strict=True)]
    header, *body = (
        " | ".join(
            _ALIGN.get(style, ljust)(cell, size)
            for cell, size, style in zip(row, widths, styles, strict=True)
        ).rstrip()
        for row in rows
    )
    return "\n".join([header, "-+-".join("-" * size for size in widths), *body])
