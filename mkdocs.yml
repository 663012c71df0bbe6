site_name: dfuzzy
site_description: Fuzzy, nonlinear clustering of large data on Dask and Zarr
strict: true
use_directory_urls: false  # so that site/index.html opens with no server

theme:
  name: material
  font: false  # the theme's fonts would come from another host
  features: [content.code.copy, navigation.sections]

validation:
  omitted_files: warn
  anchors: warn

markdown_extensions:
  - pymdownx.highlight
  - pymdownx.superfences
  - toc: {permalink: true, toc_depth: 3}

plugins:
  - search
  - mkdocstrings:
      handlers:
        python:
          options:
            docstring_style: numpy
            # The types are in the signatures, so the docstrings need not repeat them.
            docstring_options: {warn_missing_types: false, warn_unknown_params: false}
            extensions: [.ci/api_signatures.py]
            filters: ["!^_", "!_rows$"]
            heading_level: 3
            merge_init_into_class: true
            separate_signature: true
            show_bases: false
            show_source: false

nav:
  - Getting started: index.md
  - Your data:
      - input-formats.md
      - tables.md
      - images.md
      - texts.md
  - Clustering:
      - choosing.md
      - judging.md
      - report.md
      - correcting.md
      - scaling.md
      - kubernetes.md
  - Methods:
      - methods/graph.md
      - methods/fcm.md
      - methods/published.md
      - papers.md
  - Reference:
      - command-line.md
      - api.md
      - result-format.md
      - benchmarks.md
      - moving.md
      - architecture.md
