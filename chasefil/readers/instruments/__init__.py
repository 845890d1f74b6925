"""What is peculiar to each instrument or program, in a file of its own."""
