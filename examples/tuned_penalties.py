"""Ridge regression's and the LASSO's least error over their penalties, as a LaTeX table and a figure."""

from pathlib import Path

import numerics

# With r = √epsilon, the two signals have the same mean square.
grid = {"delta": "0.5:2:4", "epsilon": "0.1", "r": "sqrt(0.1)", "sigma": "0.2", "lambda": numerics.Interval(0.01, 5)}
tuned = numerics.tabulate(["ridge-regression", "lasso"], grid, minimize="mse")
Path("tuned.tex").write_text(tuned.to_latex(columns="lambda,mse", digits=4), encoding="utf-8")
tuned.plot("tuned.pdf", x="delta", columns="mse")
print(tuned.to_text(columns="lambda,mse", digits=4))
