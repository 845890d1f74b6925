"""Following filaments through time."""
