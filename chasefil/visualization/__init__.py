"""Pictures of filaments."""
