"""The checks behind the figures in the manual; see ``python -m validation --help``."""
