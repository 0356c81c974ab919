"""Prove that more data help the hard-margin SVM over a whole range, and check the saved certificate."""

import numerics

result = numerics.verify("hard-svm", "diff(error, delta) < 0", {"delta": "1..3", "mu": 1})
result.save_certificate("more-data.json")
print(numerics.check("more-data.json").message)
