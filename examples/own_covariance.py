"""The best ridge penalty for a covariance and true weights of your own (after Wu and Xu, and Hastie and others)."""

import numpy as np

import derive
import numerics

positions = np.arange(100)
covariance, weights = np.exp(-np.abs(positions - positions[:, None]) / 5), np.cos(positions / 10)
data = {"kind": "linear", "blocks": numerics.joint_law(covariance, weights), "noise": "normal(0, 2)"}
model = derive.scalarize(derive.Estimator("t^2/2", "lambda/2*w^2", data))
best = numerics.optimize(model, {"delta": 2, "lambda": "0.01..100"}, digits=4, minimize="excess")
print("best lambda:", best.written("lambda"))
