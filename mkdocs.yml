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
  - Guide:
      - index.md
      - choosing.md
      - models.md
      - redundancy.md
      - constraints.md
      - tables.md
      - targets.md
      - trusting.md
      - files.md
      - saving.md
      - drift.md
      - scale.md
  - Tutorial:
      - course.md
  - Reference:
      - reference/index.md
      - reference/commands.md
      - api.md
      - reference/methods.md
      - reference/criteria.md
      - reference/searches.md
      - reference/models.md
      - reference/extraction.md
      - reference/tests.md
      - reference/assessment.md
      - reference/comparison.md
      - reference/report.md
      - reference/rows.md
      - reference/alerts.md
      - reference/files.md
      - reference/formats.md
      - reference/limits.md
      - reference/error-rates.md
      - performance.md
      - coming-from.md
      - architecture.md
