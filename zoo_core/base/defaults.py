"""The version, and what commands use when they are told nothing else."""

VERSION = "0.1.0"
DEFAULT_PIPELINE = "collab-knee"
"""The name of the pipeline that is used when none is named."""
DEFAULT_OUTPUT = "zoo-results"
"""The folder that results are written to when none is named."""
