"""Both papers' derivations, tables and figures as one document."""
