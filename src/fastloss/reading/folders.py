"""The files that a path, a folder or a glob stands for, each with the columns that its folders name."""

from __future__ import annotations

import glob
import os
import re
from collections.abc import Collection, Iterator, Mapping
from itertools import takewhile
from pathlib import Path
from typing import Any, NamedTuple, NoReturn
from urllib.parse import unquote

# Beside its rows, such a table keeps files of rows that were since changed or deleted.
_TABLE_FORMATS = {"_delta_log": "a Delta", "metadata/*.metadata.json*": "an Iceberg", ".hoodie": "a Hudi"}


class Found(NamedTuple):
    path: str
    partitions: Mapping[str, str | None]  # from folders such as day=Mon
    implied: Collection[str]  # those of them that the user's own path spells out


def find_files(pattern: str) -> list[Found]:
    pattern = os.path.expanduser(pattern)
    if os.path.isfile(pattern):
        return [_with_partitions(os.path.normpath(pattern), pattern)]
    root = pattern if os.path.exists(pattern) else str(Path(*takewhile(_is_plain, Path(pattern).parts)))
    try:
        paths = [
            path for match in ([root] if root == pattern else _matches(pattern, root)) for path in _files_in(match, ())
        ]
    except OSError as error:
        raise ValueError(f"cannot read {error.filename}: {error.strerror}") from None
    if not paths:
        raise ValueError(f"no file matches {pattern!r}")
    once: dict[tuple[Any, ...], Found] = {}  # a link may lead to a file that is there anyway
    for path in sorted(map(os.path.normpath, paths), key=_counting_order):
        found = _with_partitions(path, root)
        once.setdefault((os.path.realpath(path), *found.partitions.items()), found)
    _refuse_table_formats({Path(real).parent for real, *_ in once})
    return list(once.values())


def _refuse_table_formats(folders: set[Path]) -> None:
    for folder in sorted(folders.union(*(each.parents for each in folders))):
        for mark, kind in _TABLE_FORMATS.items():
            if glob.glob(mark, root_dir=folder):
                raise ValueError(
                    f"{folder} is {kind} table, whose files also hold rows that were deleted: "
                    "open it with a library for that format, and pass the dataframe"
                )


def _is_plain(part: str) -> bool:
    return not re.search(r"[*?[]", part)


def _is_skipped(name: str) -> bool:
    """Writers leave markers, checksums, locks and unfinished work beside the data."""
    return name[0] in ".~" or (name[0] == "_" and "=" not in name)


def _matches(pattern: str, root: str) -> list[str]:
    def outside_skipped_folders(paths: list[str]) -> list[str]:
        spelled = Path(pattern).parts
        return [
            path
            for path in paths
            if not any(_is_skipped(name) and name not in spelled for name in Path(path).parent.parts)
        ]

    for parent in Path(pattern).parents:  # glob says nothing of a folder that it cannot list, or a broken link
        for path in glob.glob(str(parent), recursive=True) if len(parent.parts) >= len(Path(root).parts) else ():
            if (os.path.isdir(path) or not os.path.exists(path)) and outside_skipped_folders([f"{path}/*"]):
                os.scandir(path).close()
    return outside_skipped_folders(glob.glob(pattern, recursive=True))


def _files_in(path: str, within: tuple[str, ...]) -> Iterator[str]:
    if os.path.isfile(path):
        yield path
    elif not os.path.isdir(path):
        _refuse(path)
    elif (real := os.path.realpath(path)) not in within:  # or else a link has led back
        for name in os.listdir(path):
            if not _is_skipped(name):
                yield from _files_in(os.path.join(path, name), (*within, real))


def _refuse(path: str) -> NoReturn:
    os.stat(path)  # it names the cause, if this is a broken link
    raise ValueError(f"{path} is not an ordinary file; save what it gives to a file first")


def _counting_order(path: str) -> tuple[list[int | str], str]:
    """So that part-2 comes before part-10."""
    return [int(run) if at % 2 else run for at, run in enumerate(re.split(r"([0-9]+)", path))], path


def _with_partitions(path: str, root: str) -> Found:
    def named_in(folders: tuple[str, ...]) -> dict[str, str | None]:
        pairs = (map(unquote, folder.split("=", 1)) for folder in folders if "=" in folder[1:])
        return {key: None if value == "__HIVE_DEFAULT_PARTITION__" else value for key, value in pairs}

    return Found(path, named_in(Path(path).parent.parts), tuple(named_in(Path(root).parts)))
