"""Measuring a spectral line without a model."""
