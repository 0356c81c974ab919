"""Output files that are written whole or not at all."""

import os
import shutil
from os import PathLike
from pathlib import Path

from derive.errors import InputError, quoted


def check_writable(path: str | PathLike[str]) -> Path:
    """Called before the work, so that a long computation is not lost to a mistyped folder."""
    target, name = Path(path), quoted(path, 200)
    try:
        if target.is_dir():
            raise InputError(f"{name} is a folder; name a file")
        if not target.parent.is_dir():
            raise InputError(f"the folder of {name} does not exist; create it first")
        if not os.access(target if target.exists() else target.parent, os.W_OK):
            raise InputError(f"{name} cannot be written; choose another place")
    except OSError as error:
        raise InputError(f"{name} cannot be written ({error.strerror}); choose another name") from error
    return target


def write_file(path: str | PathLike[str], content: str | bytes) -> None:
    target = check_writable(path)
    data = content.encode() if isinstance(content, str) else content
    real = target.resolve()
    draft = real.with_name(f".draft-{os.getpid()}-{os.urandom(4).hex()}")
    try:
        if target.exists() and not target.is_file():  # a pipe or a device must not be replaced
            target.write_bytes(data)
            return
        draft.write_bytes(data)
        if real.exists():
            shutil.copymode(real, draft)
        draft.replace(real)
    except OSError as error:
        raise InputError(f"{quoted(path, 200)} cannot be written ({error.strerror}); choose another place") from error
    finally:
        if os.path.lexists(draft):
            draft.unlink()
