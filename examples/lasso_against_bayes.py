"""The LASSO at its best penalty against the least error that any estimator can have, which jumps.

As one command:
derive table lasso,bayes:lasso delta=0.1:0.6:26 epsilon=0.1 sigma=0.01 lambda=1e-4..1 \\
    --minimize mse --columns mse --plot lasso-bayes.pdf
"""

import numerics

data = {"epsilon": 0.1, "sigma": 0.01}
both = numerics.tabulate(["lasso", "bayes:lasso"], {"delta": "0.1:0.6:26", **data, "lambda": "1e-4..1"}, minimize="mse")
both.plot("lasso-bayes.pdf", columns="mse")
for change in numerics.boundary("bayes:lasso", "delta", data, digits=6)[0].boundaries:
    print(f"{change.below} turns {change.above} at delta = {float(change.value):.4f}")
