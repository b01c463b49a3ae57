"""Training. Nothing that segments a scan imports from here."""
