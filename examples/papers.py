"""One question for each of four catalogue models. `derive models` gives their citations."""

import numerics

counts = numerics.solve("poisson-regression", {"delta": 4, "gamma": 0.5, "lambda": 1}, digits=4)
print("Poisson regression, cosine with the truth:", counts.written("rho"))

rare = {"delta": 4, "mu": 1, "pi1": 0.1, "lambda": 1, "c": "1..100"}
weighted = numerics.optimize("weighted-logistic", rare, digits=4, minimize="balanced_error")
print("best weight of a class with a tenth of the samples:", weighted.written("c"))

attacked = numerics.sweep("adversarial-logistic", {"delta": 2, "mu": 1.5, "lambda": 0.1, "radius": [0.1, 0.5, 1]})
print(attacked.to_text(columns="error,robust_error", digits=4))

sparse = {"delta": 2, "epsilon": 0.1, "lambda": 1.2, "sigma": [0.01, 0.1, 1]}
print(numerics.sweep("sqrt-lasso", sparse).to_text(columns="mse/sigma^2,selected", digits=4))
