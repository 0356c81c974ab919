"""Limits on the size of the data to which `derive fit` fits a network with one hidden layer.

The fit keeps its whole table in memory. So anything larger is refused at once, with a message, before it can fill the
memory. A row is a sample, an input is a predictor variable, and a cell is one input's value in one row. `MAX_BYTES`
limits the size of a data file, and is checked where files are read.
"""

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
