"""The search for a proof of a claim, and the reading of a certificate."""
