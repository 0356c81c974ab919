"""A fitted 90% quantile covers less than 90% of fresh data. How much less, and with how many samples is it 89%?"""

from pathlib import Path

import numerics

model = str(Path(__file__).with_name("quantile-regression.toml"))
point = {"alpha": "0.9", "lambda": "0.01"}

table = numerics.sweep(model, {**point, "delta": [2, 5, 10, 20, 50]})
print(table.to_text(columns="coverage,mse", digits=4))
print("delta for 89%:", numerics.solve_for(model, "delta", {**point, "coverage": "0.89"}, digits=4).written("delta"))
