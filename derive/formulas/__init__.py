"""Formulas in SymPy: reading what users type, special functions, exact signs of numbers, and printing."""
