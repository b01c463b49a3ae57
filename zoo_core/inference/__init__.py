"""From a scan to its labels: the networks, the placement of ROIs, and the fast path."""
