"""Where weights are: pipeline folders, the catalogue of pipelines, and the Hugging Face Hub."""
