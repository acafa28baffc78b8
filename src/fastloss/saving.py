"""Writes a file so that a failure leaves the old one as it was."""

from __future__ import annotations

import errno
import os
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import BinaryIO


def check_replaceable(path: str | os.PathLike[str]) -> None:
    target = Path(path)
    if target.exists() and not target.is_file():
        raise ValueError(f"cannot write {path}: it is not an ordinary file")
    # Renaming over a file needs no right to write to it, and root has that right anyway.
    if target.exists() and not (os.access(target, os.W_OK) and target.stat().st_mode & 0o222):
        raise PermissionError(errno.EACCES, "The file is read-only", os.fspath(path))


@contextmanager
def replacing(path: str | os.PathLike[str]) -> Iterator[BinaryIO]:
    """A file to write, which takes the place, the owner and the permissions of `path` once it is whole."""
    check_replaceable(path)
    target = Path(path).resolve()
    draft = target.with_name(f".{os.urandom(6).hex()}.fastloss.tmp")
    try:
        with open(draft, "xb") as file:
            with suppress(FileNotFoundError):
                old = target.stat()
                for owner, group in ((-1, old.st_gid), (old.st_uid, -1)):
                    with suppress(OSError):  # only root may give a file away
                        os.chown(draft, owner, group)
                draft.chmod(old.st_mode)
            yield file
            file.flush()
            os.fsync(file.fileno())
        draft.replace(target)
    except OSError as error:
        raise OSError(error.errno, error.strerror, os.fspath(path)) from None
    finally:
        draft.unlink(missing_ok=True)
