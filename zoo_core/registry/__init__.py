"""What a pipeline is: its settings, the files that name pipelines, and the discovery of plugins."""
