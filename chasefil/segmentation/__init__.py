"""Finding filament pixels, and training the network that does it."""
