"""Flattening an image, and judging it."""
