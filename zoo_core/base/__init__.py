"""Errors, files, tables and defaults. Nothing here knows of images."""
