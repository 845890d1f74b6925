"""``python -m benchmarks``."""

from benchmarks.table import main

main()
