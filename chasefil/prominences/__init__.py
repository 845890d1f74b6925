"""Filaments above the limb."""
