"""What every part shares: units, files, threads, boxes, table columns and axes."""
