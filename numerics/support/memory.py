"""Recognises a lack of memory, which seldom shows as a plain `MemoryError`.

Under a limit such as `ulimit -v`, a shared library may fail to load, a thread or a process may fail to start, and
compiled code may print its own complaint and end the process.
"""

import errno
import re

OUT_OF_MEMORY = "there was not enough memory; allow more, or ask for less at once"

_COMPLAINTS = (
    r"MemoryError|out of memory|(cannot|could not|unable to|failed to) (re)?allocate|allocation (still )?fail|bad_alloc"
    r"|failed to map segment|cannot map zero-fill|can't start new thread|pthread_create failed|thread creation failed"
)


def speaks_of_memory(text: str) -> bool:
    """Whether a message of Python, the system or a compiled library says that memory ran out."""
    return re.search(_COMPLAINTS, text, re.IGNORECASE) is not None


def is_lack_of_memory(error: BaseException | None) -> bool:
    """Whether an error, or any that led to it, comes from a lack of memory."""
    seen = set()
    while error is not None and id(error) not in seen:
        seen.add(id(error))
        if isinstance(error, MemoryError) or (isinstance(error, OSError) and error.errno == errno.ENOMEM):
            return True
        # An `InputError` is not among these, since it may quote anything that the user typed.
        if isinstance(error, ImportError | RuntimeError | OSError) and speaks_of_memory(str(error)):
            return True
        error = error.__cause__ or error.__context__
    return False
