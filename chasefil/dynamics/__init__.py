"""Motion within a sequence: co-alignment and time-distance maps."""
