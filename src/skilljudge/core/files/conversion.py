"""The program that parses documents and pictures for `products.py`. It answers each file with a line of JSON."""

import base64
import os
import re
import resource
import signal
import sys
from collections.abc import Callable, Iterator
from contextlib import closing, suppress
from dataclasses import replace
from io import BytesIO
from itertools import groupby
from typing import Any
from xml.etree import ElementTree
from zipfile import ZipFile

import orjson

from skilljudge.core.events import Picture, Product
from skilljudge.core.files.text import MEGABYTE

MAX_TEXT_BYTES = 2 * MEGABYTE
MAX_UNPACKED_BYTES = 200 * MEGABYTE
MAX_MEMORY_BYTES = 2048 * MEGABYTE
MAX_PIXELS = 50_000_000
LONGEST_SIDE = 1568  # providers scale larger pictures down themselves, or refuse them
MAX_PICTURE_BYTES = MEGABYTE

_OLE_MAGIC = b"\xd0\xcf\x11\xe0"  # the container of the old Office formats, and of the new ones once encrypted
_WORD_MARGIN = re.compile(r"word/(header|footer)\d*\.xml")
_WORD = "{http://schemas.openxmlformats.org/wordprocessingml/2006/main}"


class Unreadable(Exception):
    """Its message completes "The file was not read:"."""


def convert(suffix: str, content: bytes) -> Product:
    kind, read = _READERS.get(suffix, ("picture", _picture))
    try:
        product = read(content)
    except Unreadable as error:
        return Product(problem=str(error))
    except MemoryError:
        return Product(problem=f"reading it needs more than the limit of {MAX_MEMORY_BYTES // MEGABYTE} MB of memory")
    except Exception as error:  # each library has errors of its own, and raises the built-in ones too
        said = re.sub(r"\s*<[^<>]* at 0x\w+>", "", " ".join(str(error).split()))[:120] or type(error).__name__
        return Product(problem=f"it is damaged, locked or no {kind} ({said})")
    if product.text is None:
        return product
    text = product.text.replace("\xa0", " ").strip().encode(errors="replace")
    if len(text) > MAX_TEXT_BYTES:
        return Product(problem=f"its text is longer than the limit of {MAX_TEXT_BYTES // MEGABYTE} MB")
    return replace(product, text=text.decode())


def _pdf(content: bytes) -> Product:
    """markitdown takes justified prose for a table, and puts bars between its words."""
    from pypdfium2 import PdfDocument  # type: ignore[import-untyped]

    with closing(PdfDocument(content)) as document:
        pages = [page.get_textpage().get_text_range().strip() for page in document]
    if not any(pages):
        raise Unreadable("it has no text; its pages may be scans or drawings")
    text = "\n\n".join(f"<!-- Page {number} -->\n{page}" for number, page in enumerate(pages, 1))
    return Product(text.replace("\r\n", "\n").replace("\ufffe", "-"))  # PDFium's mark for a hyphen that ends a line


def _word(content: bytes) -> Product:
    from markitdown import StreamInfo
    from markitdown.converters import DocxConverter

    _check_package(content)
    # Marks of stress and escapes would stand in the middle of the words that a rule looks for.
    plain = {"escape_underscores": False, "escape_asterisks": False, "strip": ["strong", "em", "u"]}
    converter = DocxConverter()  # type: ignore[no-untyped-call]
    body = converter.convert(BytesIO(content), StreamInfo(), style_map="comment-reference => sup", **plain)
    return Product("\n\n".join([body.markdown, *dict.fromkeys(_headers_and_footers(content))]))


def _headers_and_footers(content: bytes) -> Iterator[str]:
    """markitdown leaves these out."""
    with ZipFile(BytesIO(content)) as package:
        for part in filter(None, map(_WORD_MARGIN.fullmatch, package.namelist())):
            for paragraph in ElementTree.fromstring(package.read(part[0])).iter(f"{_WORD}p"):
                if text := "".join(run.text or "" for run in paragraph.iter(f"{_WORD}t")):
                    yield f"Page {part[1]}: {text}"


def _slides(content: bytes) -> Product:
    from markitdown import StreamInfo
    from markitdown.converters import PptxConverter

    _check_package(content)
    return Product(PptxConverter().convert(BytesIO(content), StreamInfo()).markdown)  # type: ignore[no-untyped-call]


def _workbook(content: bytes) -> Product:
    """markitdown reads workbooks through pandas, which drops formulas and writes NaN for an empty cell."""
    from openpyxl import load_workbook

    _check_package(content)
    written, calculated = (load_workbook(BytesIO(content), data_only=values) for values in (False, True))
    cells = [(sheet, cell) for sheet in written.worksheets for cell in _filled_cells(sheet)]
    results = {cell: calculated[sheet.title][cell.coordinate].value for sheet, cell in cells if cell.data_type == "f"}
    # Libraries that write workbooks calculate nothing. They store no result for a formula, or 0 for each.
    uncalculated = bool(results) and not any(results.values())
    lines = []
    for sheet in written.worksheets:
        lines += ["", f"## {sheet.title}" + ("" if sheet.sheet_state == "visible" else " (hidden)")]
        lines += _table([cell for its, cell in cells if its is sheet], {} if uncalculated else results)
    return Product("\n".join(lines), uncalculated=uncalculated)


def _filled_cells(sheet: Any) -> list[Any]:
    """In reading order. `iter_rows` would make every cell up to the furthest one that has a style."""
    return [cell for _, cell in sorted(sheet._cells.items()) if cell.value is not None]


def _table(cells: list[Any], results: dict[Any, Any]) -> Iterator[str]:
    """With the letters and numbers by which formulas name their cells."""
    letters = dict(sorted({(cell.column, cell.column_letter) for cell in cells}))
    if letters:
        yield f"| | {' | '.join(letters.values())} |"
    for number, row in groupby(cells, lambda cell: cell.row):
        texts = {cell.column: _cell_text(cell, results.get(cell)) for cell in row}
        yield f"| {number} | {' | '.join(texts.get(column, '') for column in letters)} |"
    yield from (f"Comment on {cell.coordinate}: {cell.comment.text}" for cell in cells if cell.comment)


def _cell_text(cell: Any, result: Any) -> str:
    text = str(getattr(cell.value, "text", cell.value))  # an array formula is an object
    if cell.is_date:
        text = text.removesuffix(" 00:00:00")
    if result is not None:
        text = f"{result} ({text})"
    return text.replace("\n", " ")


def _check_package(content: bytes) -> None:
    if content.startswith(_OLE_MAGIC):
        raise Unreadable("it is locked with a password, or is in the format of Office 2003")
    with ZipFile(BytesIO(content)) as package:
        if sum(part.file_size for part in package.infolist()) > MAX_UNPACKED_BYTES:
            raise Unreadable(f"it unpacks to more than the limit of {MAX_UNPACKED_BYTES // MEGABYTE} MB")


def _picture(content: bytes) -> Product:
    """Upright and on white, as a person would see it, and without the text that a file can carry unseen."""
    from PIL import Image, ImageOps

    Image.MAX_IMAGE_PIXELS = None
    opened = Image.open(BytesIO(content), formats=["PNG", "JPEG", "GIF", "WEBP"])
    if opened.width * opened.height > MAX_PIXELS:
        raise Unreadable(f"it has more than the limit of {MAX_PIXELS // 1_000_000} million pixels")
    upright = ImageOps.exif_transpose(opened).convert("RGBA")
    upright.thumbnail((LONGEST_SIDE, LONGEST_SIDE))
    shown = Image.new("RGB", upright.size, "white")
    shown.paste(upright, mask=upright)
    for kind, options in (("png", {}), ("jpeg", {"quality": 85}), ("jpeg", {"quality": 50})):
        saved = BytesIO()
        shown.save(saved, kind, **options)
        if saved.tell() <= MAX_PICTURE_BYTES:
            break
    return Product(picture=Picture(f"image/{kind}", base64.b64encode(saved.getvalue()).decode(), *shown.size))


_READERS: dict[str, tuple[str, Callable[[bytes], Product]]] = {
    ".pdf": ("PDF", _pdf),
    ".docx": ("Word file", _word),
    ".pptx": ("PowerPoint file", _slides),
    ".xlsx": ("Excel file", _workbook),
    ".xlsm": ("Excel file", _workbook),
}


def main() -> None:
    answers = os.fdopen(os.dup(1), "wb")
    os.dup2(2, 1)  # what a library prints must not pass for an answer
    with suppress(ValueError, OSError):  # the limit may be lower already, and macOS refuses it
        resource.setrlimit(resource.RLIMIT_DATA, (MAX_MEMORY_BYTES, MAX_MEMORY_BYTES))
    while heading := sys.stdin.buffer.readline():
        suffix, size, seconds = heading.decode().split()
        content = sys.stdin.buffer.read(int(size))
        signal.setitimer(signal.ITIMER_REAL, float(seconds))  # with no handler, it ends the process
        product = convert(suffix, content)
        signal.setitimer(signal.ITIMER_REAL, 0)
        answers.write(orjson.dumps(product) + b"\n")
        answers.flush()


if __name__ == "__main__":
    main()
