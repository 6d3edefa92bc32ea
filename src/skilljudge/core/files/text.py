"""From a file to its text, whatever editor or shell saved it.

chardet guesses the encodings that are not Unicode. charset-normalizer misreads valid UTF-8 and short Windows-1252.
"""

import gzip
import json
import zlib
from pathlib import Path

from skilljudge.core.errors import InputError

MEGABYTE = 1024 * 1024
MAX_TRANSCRIPT_BYTES = 256 * MEGABYTE
MAX_DOCUMENT_BYTES = 32 * MEGABYTE

_GZIP_MAGIC = b"\x1f\x8b"
_GUESSED_AMONG = ("utf-8", "cp1252", "gb18030", "cp932", "cp949", "big5")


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
    """Text with `\\n` line ends. Unicode is never guessed at, even where it is cut off or holds a stray byte."""
    encoding = json.detect_encoding(data)
    text = data.decode(encoding, "replace")
    if encoding == "utf-8" and _is_mostly_undecoded(text):
        import chardet

        telling = b"\n".join(line for line in data.splitlines() if not line.isascii())  # English keys sway the guess
        text = data.decode(chardet.detect(telling, include_encodings=_GUESSED_AMONG)["encoding"] or encoding, "replace")
    return text.replace("\r\n", "\n").replace("\r", "\n") if "\r" in text else text


def _is_mostly_undecoded(text: str) -> bool:
    undecoded = text.count("\ufffd")
    return undecoded > 0 and 2 * undecoded > len(text) - len(text.encode("ascii", "ignore"))
