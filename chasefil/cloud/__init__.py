"""Beckers' cloud model, fitted at every pixel."""
