site_name: sidelong
site_description: See what a model would really learn from a medical dataset, before anyone trains on it.

theme:
  name: material
  font: false # The reader's own fonts, so that the site fetches nothing.
  features: [navigation.sections, navigation.indexes, navigation.footer, content.code.copy]
  palette: { primary: blue grey, accent: deep orange }

validation:
  omitted_files: warn
  absolute_links: warn
  unrecognized_links: warn
  anchors: warn

markdown_extensions:
  - pymdownx.highlight
  - pymdownx.superfences
  - toc: { permalink: true, toc_depth: 2 }

hooks: [docs/hooks.py]
exclude_docs: |
  *.py

plugins:
  - search
  - mkdocstrings:
      handlers:
        python:
          paths: [src]
          options:
            show_root_heading: true
            show_source: false
            show_if_no_docstring: true
            show_bases: false
            separate_signature: true
            filters: ["!^_"]

nav:
  - Start:
      - README.md
      - install.md
      - tutorial.md
      - tutorial-fix.md
      - tutorial-cohort.md
      - case-study.md
  - Guides:
      - guides/inspect.md
      - guides/audit.md
      - guides/report.md
      - guides/checklist.md
      - guides/copies.md
      - guides/cost.md
      - guides/review.md
      - guides/challenge.md
      - guides/fix.md
      - guides/clean.md
      - guides/screen.md
      - guides/compare.md
      - guides/scale.md
      - guides/rules.md
      - guides/survival.md
      - guides/table-leaks.md
      - guides/publish.md
  - Inputs:
      - inputs/README.md
      - inputs/datasets.md
      - inputs/folders.md
      - inputs/manifests.md
      - inputs/joining.md
      - inputs/bundles.md
      - inputs/pictures.md
      - inputs/annotations.md
      - inputs/dicom.md
      - inputs/volumes.md
      - inputs/slides.md
      - inputs/mask-checks.md
      - inputs/tables.md
      - inputs/limits.md
  - Methods:
      - methods/audit.md
      - methods/forecast.md
      - methods/cost.md
      - methods/edits.md
      - methods/klotskinet.md
      - methods/rules.md
  - Validation:
      - validation/README.md
      - validation/diagnosis.md
      - validation/forecast.md
      - validation/verdict.md
      - validation/traps.md
      - validation/marks.md
      - validation/explanations.md
      - validation/copies.md
      - validation/cost.md
      - validation/fix.md
      - validation/edits.md
      - validation/review.md
      - validation/klotskinet.md
      - validation/rules.md
      - validation/formats.md
      - validation/masks.md
      - validation/speed.md
  - Reference:
      - reference/commands.md
      - reference/python.md
      - reference/files.md
      - glossary.md
      - citing.md
      - contributing.md
