"""What every layer needs: checked inputs, exact numbers, the time limit, progress, workers and output files."""
