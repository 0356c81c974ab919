"""A model as a solver in Python, MATLAB or R: its formulas from the graph, and a short root finder in each language."""
