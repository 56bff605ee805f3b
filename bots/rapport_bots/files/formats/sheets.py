"""Workbooks, through calamine: every sheet as CSV, with the values that were last calculated."""

import csv
import io
from collections.abc import Iterator

from python_calamine import CalamineWorkbook, PasswordError, SheetVisibleEnum

from rapport_bots.files import limits
from rapport_bots.files.sections import NEEDS_PASSWORD, Section, Unreadable


def read(data: bytes) -> Iterator[Section]:
    try:
        workbook = CalamineWorkbook.from_filelike(io.BytesIO(data))
    except PasswordError:
        raise Unreadable(NEEDS_PASSWORD) from None
    for about in workbook.sheets_metadata:
        sheet, text = workbook.get_sheet_by_name(about.name), io.StringIO()
        if not sheet.height:
            continue
        writer = csv.writer(text, lineterminator="\n")
        for row in sheet.iter_rows():
            cells = list(map(_shown, row))
            while cells and not cells[-1]:
                cells.pop()
            if cells:
                writer.writerow(cells)
            if text.tell() > 2 * limits.CHARACTERS:
                break
        hidden = "" if about.visible == SheetVisibleEnum.Visible else "hidden "
        yield Section(f"{hidden}sheet {about.name}", text.getvalue())


def _shown(value: object) -> str:
    """Write a number with the 15 digits that Excel shows: 3 for 3.0, and 0.3 for 0.1 + 0.2."""
    return f"{value:.15g}" if isinstance(value, float) else str(value)
