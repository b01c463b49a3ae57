"""What `zoo run` writes: a folder for each case, and the table of them all."""
