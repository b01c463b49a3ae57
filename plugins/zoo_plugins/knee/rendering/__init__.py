"""MR-like images rendered from knee label maps."""
