"""All that is peculiar to a file ends here."""
