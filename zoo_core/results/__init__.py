"""What `zoo run` writes: a folder for each case, and the table of them all."""

EXPORTS = ("meshes", "seg", "probabilities")
REPORTS = ("auto", "all", "doubtful", "none")
