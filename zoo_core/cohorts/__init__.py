"""Running a pipeline over many inputs: finding them, skipping what is done, and sharing out the rest."""
