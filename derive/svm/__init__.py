"""The results of Kammoun and Alouini's SVM paper, as a view of the general ones in `derive.limits`.

`variables`, `closed_form`, `outputs` and `polar` change the general potential to the paper's variables. `separability`,
`collapse`, `collapse_boundary` and `crossing` take its limits as the weights' norm tends to infinity and to 0, and
`thresholds` offers those to the general phases. `models` has the catalogue's entries.
"""
