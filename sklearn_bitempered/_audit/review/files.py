"""Write a file without losing the one that was there."""

import os
import stat
import uuid
from itertools import count
from pathlib import Path


def write_keeping_earlier(path: Path, content: bytes) -> None:
    """Rename any file at `path` to name.1.suffix, or the next free number, and write in its place.

    If the write fails, as on a full disk, the earlier file stays where it was.
    """
    path = path.resolve()  # a link stays one
    partial = path.with_name(f".{uuid.uuid4().hex}.part")
    numbered = (path.with_suffix(f".{number}{path.suffix}") for number in count(1))
    backup = next(each for each in numbered if not os.path.lexists(each))
    try:
        with partial.open("xb") as file:
            if path.is_file():  # a private file stays private
                partial.chmod(stat.S_IMODE(path.stat().st_mode) | stat.S_IWUSR)
            file.write(content)
            file.flush()
            os.fsync(file.fileno())
        if path.exists():
            path.rename(backup)
        partial.rename(path)
    except OSError as error:
        if backup.exists() and not path.exists():
            backup.rename(path)
        error.filename = str(path)
        raise
    finally:
        partial.unlink(missing_ok=True)
