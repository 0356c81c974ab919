"""The test risk of random-feature ridge regression against the number of features (after Mei and Montanari)."""

import numerics

values = {"psi1": "0.2:30:200:log", "psi2": 3, "lambda": "1e-4,1e-2,0.3", "sigma": 0.5}
curves = numerics.tabulate(["random-features"], values)
curves.plot("double-descent.pdf", columns="excess")
table = curves["random-features"]
print(f"The risk peaks at {table['psi1'].flat[table['excess'].argmax()]:.1f} features per input.")
