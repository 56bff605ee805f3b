"""Images, through Pillow. Each is encoded anew, which also drops a photo's location."""

import io
from collections.abc import Iterator

import PIL.Image
import PIL.ImageOps

from rapport_bots.files import limits
from rapport_bots.files.sections import Section, Unreadable, UnreadPart
from rapport_memory.files import Image

FORMATS = ("PNG", "JPEG", "GIF", "WEBP", "TIFF", "BMP", "AVIF")
_TOO_LARGE = f"it has more than {limits.IMAGE_PIXELS // 1_000_000} million pixels"


def read(data: bytes) -> Iterator[Section | UnreadPart]:
    try:
        opened = PIL.Image.open(io.BytesIO(data), formats=FORMATS)
    except PIL.Image.DecompressionBombError:
        raise Unreadable(_TOO_LARGE) from None
    except PIL.UnidentifiedImageError:
        raise Unreadable("it is damaged, or an image that needs saving as PNG or JPEG") from None
    frames = getattr(opened, "n_frames", 1)
    pages = frames if opened.format == "TIFF" else 1  # as scanners and fax machines save them
    for number in range(min(pages, limits.SCANNED_PAGES)):
        opened.seek(number)
        if opened.width * opened.height > limits.IMAGE_PIXELS:
            raise Unreadable(_TOO_LARGE)
        is_photo = opened.format in ("JPEG", "MPO", "AVIF")
        opened.draft("RGB", (limits.IMAGE_SIDE, limits.IMAGE_SIDE))  # a JPEG then decodes faster
        image = for_model(PIL.ImageOps.exif_transpose(opened), is_photo=is_photo)
        yield Section(f"page {number + 1}" if pages > 1 else "", "", image)
    if pages > limits.SCANNED_PAGES:
        yield UnreadPart(f"only its first {limits.SCANNED_PAGES} pages were read")
    elif frames > pages and opened.format != "MPO":  # a phone's photo with its depth map
        yield UnreadPart("only its first frame was read")


def for_model(picture: PIL.Image.Image, *, is_photo: bool = False) -> Image:
    """Scale a picture down, put it on white, and encode it as exactly as its size allows."""
    if picture.mode.startswith("I"):  # 16 bits a pixel, which converting would clip to white
        picture = picture.convert("I").point(lambda value: value * (1 / 256))
    picture = picture.convert("RGBA")
    picture.thumbnail((limits.IMAGE_SIDE, limits.IMAGE_SIDE))
    flat = PIL.Image.new("RGB", picture.size, "white")
    flat.paste(picture, mask=picture)
    for kind, quality in [("PNG", 0), ("JPEG", 85), ("JPEG", 50), ("JPEG", 15)][is_photo:]:
        flat.save(output := io.BytesIO(), kind, quality=quality)
        if output.tell() <= limits.IMAGE_BYTES:
            break
    return Image(PIL.Image.MIME[kind], *flat.size, output.getvalue())
