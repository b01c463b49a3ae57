site_name: zoo
site_description: A plugin-based model zoo that segments and measures knee cartilage in 3D MRI

# The site fetches nothing from third parties. Web fonts are off, and the theme would also call out
# for a `repo_url` or a Mermaid diagram.
theme:
  name: material
  font: false
  features: [navigation.sections, content.code.copy]

nav:
  - Overview: index.md
  - Using zoo:
      - Segmenting scans: running.md
      - Which sequences suit zoo: sequences.md
      - Measurements: measurements.md
      - Cohorts: cohorts.md
      - Python: python.md
      - Results: results.md
  - Training:
      - Training: training.md
      - Training data: data.md
      - Evaluation: evaluation.md
      - Sharing weights: hub.md
  - Extending zoo:
      - Plugins: plugins.md
      - "Tutorial: an analysis plugin": tutorial-analysis.md
      - "Tutorial: a data set plugin": tutorial-dataset.md
  - Reference:
      - The registry: registry.md
      - API reference: api.md
      - The paper and the code: paper.md
      - Glossary: glossary.md
  - Developing zoo:
      - Architecture: architecture.md
      - Development: development.md
      - Contributing: CONTRIBUTING.md

validation:
  omitted_files: warn
  absolute_links: warn
  unrecognized_links: warn
  anchors: warn

markdown_extensions:
  - toc: {permalink: true, toc_depth: 3}
  - pymdownx.highlight
  - pymdownx.superfences

plugins:
  - search
  - mkdocstrings:
      handlers:
        python:
          paths: [.]
          options:
            docstring_style: google
            heading_level: 2
            show_root_heading: true
            show_source: false
            show_if_no_docstring: true
            separate_signature: true
            show_signature_annotations: true
            merge_init_into_class: true
            filters: ["!^_", "!^model_config$"]
