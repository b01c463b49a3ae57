"""DICOM: which files there are, the slices in them, and the series that those make."""
