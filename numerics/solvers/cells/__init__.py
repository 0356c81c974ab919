"""The search for cells and roots that prove a claim, or for a counterexample. It only proposes."""
