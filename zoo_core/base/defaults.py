"""The version, and what commands use when they are told nothing else."""

VERSION = "0.1.0"
DEFAULT_PIPELINE = "collab-knee"
DEFAULT_OUTPUT = "zoo-results"
