"""More than two classes, with a ridge penalty: the potential with matrices for its overlaps."""
