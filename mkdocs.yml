site_name: tamiz
theme:
  name: readthedocs
  highlightjs: false
hooks: [docs/hooks.py]
exclude_docs: |
  *.py
  __pycache__
validation:
  anchors: warn
  omitted_files: warn
plugins:
  - search
  - mkdocstrings:
      handlers:
        python:
          paths: [src]
          options:
            docstring_style: numpy
            docstring_section_style: list
            docstring_options: {warnings: false}
            filters: ["!^_"]
            heading_level: 3
            merge_init_into_class: true
            show_bases: false
            show_root_heading: true
            show_source: false
nav:
  - index.md
  - choosing.md
  - course.md
  - Methods:
      - searches.md
      - exact.md
      - filters/entropy.md
      - filters/statistics.md
      - filters/information.md
      - filters/significance.md
      - wrappers.md
      - embedded.md
      - extraction.md
  - Trusting a result:
      - assessment.md
      - reasons.md
      - comparing.md
      - report.md
  - Data and machines:
      - tables.md
      - files.md
      - saving.md
      - clusters.md
  - Reference:
      - commands.md
      - api.md
      - limits.md
      - performance.md
      - coming-from.md
      - architecture.md
