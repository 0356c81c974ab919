"""`Network`: a network with one hidden layer as the user holds it, to call, save, plot or export.

The network is the function

    f(x) = (a polynomial of degree at most 2) + Σ_k c_k·activation(a_k·x - t_k)

of inputs x that are first mapped onto the cube [-1, 1]^d. The terms of the sum are its units. `network` builds one to
approximate a formula, `fit` fits one to a table of data, and `load_network` reads a saved one. Its `target` is that
formula, or the name of the response. The stored data are in the base class `NetworkRecord`.

A user should be able to predict from data in whatever form they have, so most of this module turns the many forms of
input into rows of numbers. For example, net([0.1, 0.2]), net(0.1, 0.2) and net({"x1": 0.1, "x2": 0.2}) give the same
value. Names are compared after `folded` has normalised their spelling.

`_description` has the keys that say how the network was made. A network that was fitted to data (a "fit") has these
among them:

- "path" lists the penalties λ that were tried.
- "columns" describes the table's columns, so that categories and dates in new rows can be read in the same way.
- "numbered" is the width of a file that had no header, whose columns are named 1, 2, and so on. Otherwise it is None.
"""

from collections.abc import Mapping
from dataclasses import dataclass
from os import PathLike
from typing import Any

import numpy as np
from scipy import special

from derive.errors import InputError
from numerics.data.spelling import folded
from numerics.data.variables import Kind
from numerics.results.display import Tabular
from numerics.results.layout import TableLayout
from numerics.ridge.networks.onnx_file import onnx_bytes
from numerics.ridge.networks.record import NetworkRecord
from numerics.support.files import write_file


@dataclass(frozen=True, eq=False, repr=False)
class Network(NetworkRecord, Tabular):
    """A NumPy callable: `net(points)` takes the coordinates along the last axis, and `net(x1, x2)` takes them apart.
    A pandas table that has the inputs' names is read by name, and so is one of its rows, or a dict. A classifier
    gives the probability of its second class.

    Every key of its JSON is an attribute. The errors are measured when first asked for.
    """

    def __call__(self, *coordinates: Any) -> Any:
        scores = self.scores(*coordinates)
        return special.expit(scores) if self._is_classifier else scores

    def scores(self, *coordinates: Any) -> Any:
        """The polynomial plus the units, which for a classifier is the log-odds. The arguments are those of a call."""
        dimension = self._coefficients.dimension
        if len(coordinates) == 1 and isinstance(coordinates[0], Mapping):
            coordinates = (self._from_mapping(coordinates[0]),)
        if len(coordinates) == 1 and self._is_named_row(coordinates[0]):
            return self.scores(coordinates[0].to_frame().T)[0]
        if len(coordinates) == 1 and hasattr(coordinates[0], "columns"):
            coordinates = (self._from_table(coordinates[0]),)
        try:
            arrays = [np.ma.asarray(values, dtype=np.float64).filled(np.nan) for values in coordinates]
        except (TypeError, ValueError):
            remedy = "pass an array of numbers, or a pandas table or a dict with the inputs' names"
            raise InputError(f"the coordinates are not numbers in rows of one length; {remedy}") from None
        # Whether each coordinate was passed as an argument of its own.
        is_apart = len(arrays) == dimension
        if is_apart and dimension == 1:  # a single column already has its coordinate along the last axis
            is_apart = arrays[0].ndim < 2 or arrays[0].shape[-1] != 1
        if is_apart:
            arrays = [np.stack(np.broadcast_arrays(*arrays), axis=-1)]
        if len(arrays) != 1 or arrays[0].shape[-1:] != (dimension,):
            raise InputError(f"the network takes {dimension} coordinates; pass them along the last axis of one array")
        (given,) = arrays
        points = self._coefficients.placed(given.reshape(-1, dimension))
        return self._coefficients.values(points).reshape(given.shape[:-1])[()]  # [()] makes one value a scalar

    def _from_mapping(self, given: Mapping[Any, Any]) -> Any:
        """The points in a dict, with their coordinates along the last axis. An entry is one value, or an array."""
        import pandas as pd

        from numerics.data.new_rows import read_each_row

        names = {folded(column.name) for column in self._columns}
        wanted = [key for key in given if folded(str(key)) in names]
        own: dict[Any, Any] = {key: np.ma.asarray(given[key], dtype=object).filled(np.nan) for key in wanted}
        labels = [given[key].index for key in own if isinstance(given[key], pd.Series)]
        if any(not other.equals(labels[0]) and set(other) == set(labels[0]) for other in labels[1:]):
            cause = "the inputs have the same row labels in different orders"
            raise InputError(f"{cause}; join them in a table to go by label, or pass arrays to go by position")
        try:
            shape = np.broadcast_shapes(*(value.shape for value in own.values()))
        except ValueError:
            raise InputError("the inputs differ in length; give each one value, or as many as the others") from None
        table = pd.DataFrame({key: np.broadcast_to(value, shape).ravel() for key, value in own.items()})
        points = read_each_row(table, self._columns, self._fitted_ranges)
        if len(self.variables) > 1 or shape:
            return points.reshape(*shape, -1)
        return points[0, 0]

    def _is_named_row(self, given: Any) -> bool:
        """Whether `given` is a pandas series that holds one row, labelled by the inputs' names or column numbers."""
        if not (hasattr(given, "iloc") and given.ndim == 1):
            return False
        names = {folded(column.name) for column in self._columns}
        if given.index.dtype.kind in "iu":  # with only one input, whole numbers label its values and not columns
            return "columns" in self._description and len(names) > 1 and all(map(str.isdigit, names))
        return any(isinstance(label, str) and folded(label) in names for label in given.index)

    @property
    def _has_own_names(self) -> bool:
        """Whether the inputs are named by a table's header, and not numbered for want of one."""
        if "numbered" in self._description:
            return self._description["numbered"] is None
        is_fitted = "path" in self._description or self._description.get("method") == "MLPRegressor"
        return is_fitted and self.variables != [f"x{number + 1}" for number in range(len(self.variables))]

    def _from_table(self, table: Any) -> Any:
        """The inputs in a table, read by name where possible.

        A table whose columns have other names is taken by position, unless it has categories or dates to read. A fit to
        a table with a header knows its names, so it refuses a table that has only some of them.
        """
        from numerics.data.new_rows import has_any_column, read_each_row

        is_by_name = self._has_own_names and hasattr(table, "iloc") and has_any_column(table, self._columns)
        has_every_name = set(self.variables) <= set(table.columns)
        if is_by_name and has_every_name and "columns" not in self._description:
            # A network with no "columns", as from a file of version 1 or 2, takes numeric columns as they are: a
            # float32 is widened, and infinity is allowed.
            is_by_name = any(dtype.kind not in "biuf" for dtype in table[self.variables].dtypes)
        width = len(table.columns)
        # A fit to a file with no header picks its inputs by their column numbers, from a table that is as wide as that
        # file. A table with just one column for each input is taken by position.
        is_whole_file = width in self._widths and list(table.columns) == list(range(width))
        is_by_number = bool(self._widths) and hasattr(table, "iloc") and (is_whole_file or width != len(self.variables))
        if is_by_name or is_by_number or any(column.kind is not Kind.NUMBER for column in self._columns):
            return read_each_row(table, self._columns, self._fitted_ranges, self._widths)
        return table[self.variables] if has_every_name else table

    @property
    def _widths(self) -> list[int]:
        """For a fit to a file with no header, how wide new rows can be. They may lack a response that came last."""
        width = self._description.get("numbered")
        if not width:
            return []
        return [width, width - 1] if self.target == str(width) else [width]

    @property
    def _fitted_ranges(self) -> dict[str, Any]:
        """For a fit, the least and the greatest value of each variable in the data, apart from outliers."""
        if "path" not in self._description or self.domain is None:
            return {}
        return dict(zip(self.variables, self.domain, strict=True))

    @property
    def _is_classifier(self) -> bool:
        return self._description.get("loss") == "logistic"

    def __reduce__(self) -> tuple[Any, ...]:
        """Pickle the network with its measured errors. The function that measures them cannot be pickled."""
        return Network, (self._description, self._coefficients, dict(self._measured).copy)

    def layout(self) -> TableLayout:
        """The summary that is printed for this network."""
        from numerics.ridge.networks.summaries import fit_layout, network_layout

        return fit_layout(self) if hasattr(self, "path") else network_layout(self)

    def save(self, path: str | PathLike[str]) -> None:
        write_file(path, self.to_json())

    def plot(self, path: str | PathLike[str]) -> None:
        """Save the target, the network and the error, in one or two dimensions; or for a fit, how λ was chosen."""
        from numerics.ridge.networks.plot import plot_network

        plot_network(self, path)

    def to_onnx(self, path: str | PathLike[str], dtype: Any = np.float64) -> None:
        """Save it for other frameworks. It takes `inputs`, with a point in each row, and gives `predictions`."""
        write_file(
            path, onnx_bytes(self._coefficients, self.variables, np.dtype(dtype), is_classifier=self._is_classifier)
        )

    def __repr__(self) -> str:
        return f"<Network of {self.units} {self.activation} units for {self.target}>"
