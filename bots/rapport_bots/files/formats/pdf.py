"""PDF, through PDFium: each page's text, form values and comments, or its image if it is a scan."""

import ctypes
import math
from collections.abc import Callable, Iterator
from functools import partial
from itertools import groupby

import pypdfium2 as pdfium
import pypdfium2.raw as raw

from rapport_bots.files import limits
from rapport_bots.files.sections import NEEDS_PASSWORD, NO_IMAGES, Section, Unreadable, UnreadPart
from rapport_memory.files import Image

STAMP_CHARACTERS = 100  # a scan can have a little text, such as a page number or an app's name
_HYPHEN_AT_LINE_END = "\x02"
_TICKS = (raw.FPDF_FORMFIELD_CHECKBOX, raw.FPDF_FORMFIELD_RADIOBUTTON)


def read(data: bytes, images: bool) -> Iterator[Section | UnreadPart]:
    try:
        pdf = pdfium.PdfDocument(data)  # one that only forbids editing opens without a password
    except pdfium.PdfiumError as error:
        if error.err_code in (raw.FPDF_ERR_PASSWORD, raw.FPDF_ERR_SECURITY):
            raise Unreadable(NEEDS_PASSWORD) from None
        raise
    pdf.init_forms()
    if pdf.get_formtype() == raw.FORMTYPE_XFA_FULL:
        yield UnreadPart("it is a form that only Adobe's reader shows, so print it to a PDF")
    may_render, unseen = limits.SCANNED_PAGES * images, []
    for number, page in enumerate(pdf, 1):
        text = page.get_textpage().get_text_bounded().replace(_HYPHEN_AT_LINE_END, "").strip()
        image = None
        if _is_scan(page, text):
            if may_render:
                image, may_render = _rendered(page), may_render - 1
            else:
                unseen.append(number)
        yield Section(f"page {number}", "\n".join([text, *_annotations(pdf, page)]), image)
        page.close()
    if unseen:
        why = f"I read {limits.SCANNED_PAGES} of a file" if images else NO_IMAGES
        yield UnreadPart(f"its scanned pages ({_ranges(unseen)}) were not read, since {why}")


def _is_scan(page: pdfium.PdfPage, text: str) -> bool:
    """Say whether a page shows something with no text, or is mostly an image with next to none."""
    if len(text) > STAMP_CHARACTERS:
        return False
    if not text:
        return any(True for _ in page.get_objects())
    boxes = (each.get_bounds() for each in page.get_objects([raw.FPDF_PAGEOBJ_IMAGE]))
    covered = sum((right - left) * (top - bottom) for left, bottom, right, top in boxes)
    return bool(covered > math.prod(page.get_size()) / 2)


def _rendered(page: pdfium.PdfPage) -> Image:
    from rapport_bots.files.formats.image import for_model

    picture = page.render(scale=(limits.IMAGE_SIDE - 1) / max(page.get_size())).to_pil()
    return for_model(picture, is_photo=True)


def _annotations(pdf: pdfium.PdfDocument, page: pdfium.PdfPage) -> Iterator[str]:
    """Yield a line for each field and comment. Neither is part of a page's text."""
    for index in range(raw.FPDFPage_GetAnnotCount(page)):
        annotation = raw.FPDFPage_GetAnnot(page, index)
        kind = raw.FPDFAnnot_GetSubtype(annotation)
        if kind == raw.FPDF_ANNOT_WIDGET and pdf.formenv:
            yield from _field(pdf.formenv, annotation)
        elif kind not in (raw.FPDF_ANNOT_LINK, raw.FPDF_ANNOT_POPUP) and (
            comment := _string(partial(raw.FPDFAnnot_GetStringValue, annotation, b"Contents"))
        ):
            yield f"[Comment] {comment}"
        raw.FPDFPage_CloseAnnot(annotation)


def _field(form: object, widget: object) -> Iterator[str]:
    def get(getter: Callable[..., int]) -> str:
        return _string(partial(getter, form, widget))

    kind = raw.FPDFAnnot_GetFormFieldType(form, widget)
    name = get(raw.FPDFAnnot_GetFormFieldAlternateName) or get(raw.FPDFAnnot_GetFormFieldName)
    if kind in _TICKS:
        choice = f" ({get(raw.FPDFAnnot_GetFormFieldExportValue)})"
        state = "ticked" if raw.FPDFAnnot_IsChecked(form, widget) else "not ticked"
        is_one_of_several = raw.FPDFAnnot_GetFormControlCount(form, widget) > 1
        yield f"[Form field] {name}{choice * is_one_of_several}: {state}"
    elif kind not in (raw.FPDF_FORMFIELD_PUSHBUTTON, raw.FPDF_FORMFIELD_SIGNATURE):
        chosen = [
            _string(partial(raw.FPDFAnnot_GetOptionLabel, form, widget, option))
            for option in range(raw.FPDFAnnot_GetOptionCount(form, widget))
            if raw.FPDFAnnot_IsOptionSelected(form, widget, option)
        ]
        value = ", ".join(chosen) or get(raw.FPDFAnnot_GetFormFieldValue)
        yield f"[Form field] {name}: {value.strip() or '(empty)'}"


def _string(getter: Callable[..., int]) -> str:
    """Call one of PDFium's functions that fill a buffer with UTF-16, and return its size."""
    buffer = ctypes.create_string_buffer(size := getter(None, 0))
    getter(ctypes.cast(buffer, ctypes.POINTER(raw.FPDF_WCHAR)), size)
    return buffer.raw.decode("utf-16-le", errors="replace").rstrip("\0")


def _ranges(numbers: list[int]) -> str:
    runs = [[n for _, n in run] for _, run in groupby(enumerate(numbers), lambda p: p[1] - p[0])]
    return ", ".join(f"{run[0]} to {run[-1]}" if run[1:] else str(run[0]) for run in runs)
