"""Gives each text file of a source its encoding. All that are not Unicode get the same, from one call to chardet."""

from __future__ import annotations

import codecs
from collections.abc import Sequence

from ..convert.labels import fold
from . import textblocks
from .delimited import TextFile
from .piece import GARBLED, naming
from .request import Request

_GUESSED = ("cp1252", "cp1251")
_ONLY_SUSPECTED = (
    "cp1250",
    "cp1253",
    "cp1254",
    "cp1255",
    "cp1256",
    "cp1257",
    "koi8-r",
    "cp866",
    "cp874",
    "cp932",
    "cp949",
    "big5",
    "gb18030",
)
_CLOSE = 4  # a guess with over a quarter of the best one's confidence may be the true one
_MOST_BYTES = 8000


def settle_encodings(files: Sequence[TextFile], request: Request) -> None:
    legacy: dict[TextFile, list[bytes]] = {}  # with the words that are not ASCII
    for file in files:
        file.encoding = request.options.encoding or "utf-8"
        with naming(file.name), textblocks.open_bytes(file.path) as stream:
            head = b"" if request.options.encoding else stream.read(textblocks.HEAD_BYTES)
        if b"\0" in head:
            import chardet

            unicode = ["utf-8", "utf-16", "utf-16-le", "utf-16-be"]
            guess = chardet.detect(head[:_MOST_BYTES], include_encodings=unicode, no_match_encoding="utf-8")
            file.encoding = guess["encoding"] or "utf-8"
        elif not head.isascii() and not _is_utf8(head):
            legacy[file] = [line for line in head.splitlines() if not line.isascii()]
    if legacy:
        lines = list(dict.fromkeys(line for each in legacy.values() for line in each))
        encoding, doubtful = _named_by(request, lines), ""
        if encoding is None:
            words = [word for file in legacy for word in file.words_that_matter(request) if not word.isascii()]
            encoding, doubtful = _detected(b" ".join(dict.fromkeys(words or lines))[:_MOST_BYTES])
        for file in legacy:
            file.encoding, file.doubtful = encoding, GARBLED + doubtful


def _is_utf8(head: bytes) -> bool:
    try:
        codecs.getincrementaldecoder("utf-8")().decode(head)
    except UnicodeDecodeError:
        return False
    return True


def _named_by(request: Request, lines: list[bytes]) -> str | None:
    """The encoding in which the files hold the columns and levels as the user spelled them, if only one does."""
    given = [*request.columns, *(level for levels in request.categorical.values() for level in levels or ())]
    names = {fold(part) for name in given[:1000] for part in name.split("*") if not part.isascii()}
    texts = {encoding: fold(b"\n".join(lines).decode(encoding, "replace")) for encoding in _GUESSED} if names else {}
    counts = {encoding: sum(name in text for name in names) for encoding, text in texts.items()}
    return max(counts, key=counts.__getitem__) if len(set(counts.values())) > 1 else None


def _detected(words: bytes) -> tuple[str, str]:
    """The best guess, and the characters on which its rivals disagree."""
    import chardet

    found = chardet.detect_all(words, ignore_threshold=True, include_encodings=[*_GUESSED, *_ONLY_SUSPECTED])
    confidences = {codecs.lookup(each["encoding"] or "ascii").name: each["confidence"] for each in found}
    best = max(_GUESSED, key=lambda name: confidences.get(name, -1))
    least = confidences.get(best, 0)
    rivals = [name for name, each in confidences.items() if each * (_CLOSE if name in _GUESSED else 1) >= least]
    readings = ([bytes([byte]).decode(name, "replace") for name in (best, *rivals)] for byte in range(128, 256))
    return best, "".join(each[0] for each in readings if len(set(each)) > 1)
