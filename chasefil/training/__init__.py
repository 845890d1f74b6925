"""Making labels, training a network on them, and scoring it."""
