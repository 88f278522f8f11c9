"""Writing a file so that it holds either what it did before or all of the new content."""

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
