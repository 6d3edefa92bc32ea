"""From a file to its text, whatever editor or shell saved it."""

import codecs
import gzip
import zlib
from pathlib import Path

from skilljudge.core.errors import InputError

MEGABYTE = 1024 * 1024
MAX_TRANSCRIPT_BYTES = 256 * MEGABYTE
MAX_DOCUMENT_BYTES = 32 * MEGABYTE

_GZIP_MAGIC = b"\x1f\x8b"
_MARKS = (
    (codecs.BOM_UTF32_LE, "utf-32"),
    (codecs.BOM_UTF32_BE, "utf-32"),
    (codecs.BOM_UTF8, "utf-8-sig"),
    (codecs.BOM_UTF16_LE, "utf-16"),
    (codecs.BOM_UTF16_BE, "utf-16"),
)


def read_text(path: Path, limit: int = MAX_DOCUMENT_BYTES) -> str:
    """The file's text with `\\n` line ends, unpacked if it is gzipped."""
    return decode(read_bytes(path, limit))


def read_bytes(path: Path, limit: int = MAX_DOCUMENT_BYTES) -> bytes:
    """The file's content, unpacked if it is gzipped. `limit` holds before and after unpacking."""
    try:
        if not path.is_file():
            raise InputError("not a regular file" if path.exists() else "no such file", path)
        if path.stat().st_size > limit:
            raise InputError(f"larger than the limit of {limit // MEGABYTE} MB", path)
        data = path.read_bytes()
        return _unpack(path, limit) if data.startswith(_GZIP_MAGIC) else data
    except (OSError, zlib.error) as error:
        raise InputError(f"cannot be read: {getattr(error, 'strerror', None) or error}", path) from error


def _unpack(path: Path, limit: int) -> bytes:
    data = bytearray()
    with gzip.open(path) as packed:
        try:
            while chunk := packed.read1(MEGABYTE):
                data += chunk
                if len(data) > limit:
                    raise InputError(f"unpacks to more than the limit of {limit // MEGABYTE} MB", path)
        except EOFError:
            pass  # a cut-off archive is a cut-off file, which its reader reports
    return bytes(data)


def decode(data: bytes) -> str:
    """Text with `\\n` line ends from UTF-8, UTF-16, UTF-32 or Windows-1252."""
    text = _decode(data)
    return text.replace("\r\n", "\n").replace("\r", "\n") if "\r" in text else text


def _decode(data: bytes) -> str:
    for mark, encoding in _MARKS:
        if data.startswith(mark):
            return data.decode(encoding, "replace")
    head = data[:200]
    if head.count(0) > len(head) // 4:
        return data.decode("utf-16-le" if head[1::2].count(0) > head[::2].count(0) else "utf-16-be", "replace")
    try:
        return data.decode()
    except UnicodeDecodeError as error:
        cut_mid_character = error.reason == "unexpected end of data"
        lenient = data.decode(errors="replace")
        has_valid_utf8 = not lenient.replace("\ufffd", "").isascii()
        return lenient if cut_mid_character or has_valid_utf8 else data.decode("cp1252", "replace")
