"""From a path to its bytes, and from bytes to UTF-8 text, within limits."""

import gzip
import io
import zlib
from pathlib import Path

from charset_normalizer import from_bytes

from wherenext.errors import InputError

MAX_BYTES = 4 * 2**30
MAX_LINE_BYTES = 2**20
MAX_EXPANSION = 200  # check-ins compress 3 to 20 times
_CHUNK = 2**26

# Only one character is judged on looks, so the first of these that decodes the whole file wins, whatever it holds.
_ENCODINGS = ["utf_8", "utf_16", "utf_32", "cp1252", "latin_1"]
_OTHER_FORMS = {
    (b"\x89PNG", b"\xff\xd8\xff", b"GIF87a", b"GIF89a", b"II*\0", b"MM\0*"): "a picture, not a table",
    (b"%PDF-",): "a PDF, not a table",
    (b"PK\x03\x04", b"\xd0\xcf\x11\xe0"): "a workbook or a zip archive",
    (b"BZh9", b"\xfd7zXZ", b"\x28\xb5\x2f\xfd"): "compressed with something other than gzip",
    (b"SQLite format 3",): "a database",
}
_FORMS = "Give CSV, TSV, JSON Lines or Parquet, gzipped or not."


def read_bytes(path: Path) -> bytes:
    """The file's content, unpacked if it is gzipped, whatever its name."""
    try:
        if path.stat().st_size > MAX_BYTES:
            raise _too_large(path)
        with path.open("rb") as file:
            data = _read_up_to(file, MAX_BYTES)
        if data.startswith(b"\x1f\x8b"):
            data = _unpack(data, path)
    except FileNotFoundError:
        raise InputError(f"{path}: no such file.") from None
    except IsADirectoryError:
        raise InputError(f"{path} is a folder. Name the files in it.") from None
    except (EOFError, zlib.error, gzip.BadGzipFile):
        raise InputError(f"{path}: the gzip file is truncated or damaged. Fetch or pack it again.") from None
    except OSError as error:
        raise InputError(f"{path}: cannot be opened: {error.strerror}.") from None
    if len(data) > MAX_BYTES:
        raise _too_large(path)
    return data


def as_utf8(data: bytes, name: str) -> bytes:
    """Text in UTF-8, with no byte-order mark and with line feeds for line ends."""
    for signatures, form in _OTHER_FORMS.items():
        if data.startswith(signatures):
            raise InputError(f"{name} is {form}. {_FORMS}")
    match = from_bytes(
        data, steps=1, chunk_size=1, threshold=99, cp_isolation=_ENCODINGS, preemptive_behaviour=False
    ).best()
    # Text that is UTF-8 already is not copied, which saves seconds on a large file.
    if match is None or b"\0" in (text := data if match.encoding == "utf_8" else match.output()):
        raise InputError(f"{name} is not text: it holds NUL bytes. {_FORMS} UTF-16 needs its byte-order mark.")
    if b"\r" in text:
        text = text.replace(b"\r\r\n", b"\n").replace(b"\r\n", b"\n").replace(b"\r", b"\n")
    text = text.removeprefix("\ufeff".encode()).removesuffix(b"\x1a")  # DOS programs end a file with Ctrl-Z
    if b"```" in text[-8:]:  # pasted with its code fence
        text = text.rstrip().removesuffix(b"```")
    if not text or text.isspace():
        raise InputError(f"{name} is empty.")
    _check_line_lengths(text, name)
    return text


def _unpack(packed: bytes, path: Path) -> bytes:
    limit = min(MAX_BYTES, max(_CHUNK, MAX_EXPANSION * len(packed)))
    data = _read_up_to(gzip.GzipFile(fileobj=io.BytesIO(packed)), limit)
    if limit < len(data) <= MAX_BYTES:
        raise InputError(f"{path} unpacks to over {MAX_EXPANSION} times its size. If that is right, unpack it first.")
    return data


def _read_up_to(file: io.BufferedIOBase, limit: int) -> bytes:
    content = io.BytesIO()
    while content.tell() <= limit and (chunk := file.read(2**22)):
        content.write(chunk)
    return content.getvalue()


def _too_large(path: Path) -> InputError:
    return InputError(f"{path} holds over {MAX_BYTES // 2**30} GiB. Split it into several files, or pass a frame.")


def _check_line_lengths(text: bytes, name: str) -> None:
    start = 0
    while len(text) - start > MAX_LINE_BYTES:
        end = text.rfind(b"\n", start, start + MAX_LINE_BYTES + 1)
        if end < 0:
            line = text.count(b"\n", 0, start) + 1
            raise InputError(f"{name}, line {line}: the line is over 1 MiB long. Put each row on a line of its own.")
        start = end + 1
