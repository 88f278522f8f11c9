"""Writing a file so that it holds either what it did before or all of the new content."""

import glob
import os
import shutil
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import BinaryIO

from paratope.files.text import PathLike, naming


@contextmanager
def atomic_write(path: PathLike) -> Iterator[BinaryIO]:
    with naming(path):
        if (
            Path(path).exists() and not Path(path).is_file()
        ):  # a device or a pipe has no old content
            with Path(path).open("wb") as file:
                yield file
            return
        target = Path(path).resolve()
        draft = target.with_name(f".{target.name[:100]}.{os.urandom(4).hex()}.part")
        try:
            with draft.open("xb") as file:
                if target.exists():
                    shutil.copymode(target, draft)
                yield file
                file.flush()
                os.fsync(file.fileno())
            draft.replace(target)
        finally:
            draft.unlink(missing_ok=True)


def remove_drafts(path: PathLike) -> None:
    """Those that a killed writer of `path` left. No other may be at work."""
    target = Path(path).resolve()
    with naming(path):
        for draft in target.parent.glob(f".{glob.escape(target.name[:100])}.{'[0-9a-f]' * 8}.part"):
            draft.unlink()
