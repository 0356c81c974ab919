"""The one reader of data tables, from text files, workbooks and pandas.

A table passes through these steps:

1. `sources` turns it into a grid of cells, with the help of `separators` and `header`.
2. `samples` keeps the rows that are samples, and leaves out text rows and summaries.
3. `kinds` decides whether each column holds numbers, dates or a category.

`reading` runs the steps for a fit, and `new_rows` runs them for a prediction.
"""
