"""The largest data that a fit takes. Anything larger is refused at once, before it can fill the memory."""

from derive.errors import InputError

MAX_BYTES = 1_000_000_000
MAX_ROWS = 1_000_000
MAX_INPUTS = 10_000
MAX_CELLS = 50_000_000


def check_size(rows: int, inputs: int) -> None:
    check_inputs(inputs)
    if rows > MAX_ROWS or rows * inputs > MAX_CELLS:
        limits = f"{MAX_ROWS:,} rows and {MAX_CELLS:,} values"
        raise InputError(f"{rows:,} rows of {inputs:,} inputs are too many; a fit takes at most {limits}")


def check_inputs(inputs: int) -> None:
    if inputs > MAX_INPUTS:
        raise InputError(
            f"{inputs:,} inputs are too many; a fit takes at most {MAX_INPUTS:,}, so list some as --inputs"
        )
