"""Labelled data as people hold it: finding the cases, their label schemes and their splits."""
