"""Time and memory of every public operation, beside the plain way of doing the same."""
