"""For the authors of plugins: a package to start from, and the contracts as checks that can be run."""

NETWORK_KINDS = ("localizer", "backbone", "skip", "fuser", "discriminator")
