"""Solutions, tables, simulations and verdicts, and the ways of writing and drawing them."""
