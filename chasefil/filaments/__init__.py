"""Filaments as shapes: catalogues, spines and straightened views."""
