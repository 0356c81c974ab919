# The manual as a site. Build it with scripts/manual.
site_name: sharpbounds
site_dir: build/manual
use_directory_urls: false # so that the pages open from a folder, with no server
strict: true

theme:
  name: readthedocs
  highlightjs: false # it would be loaded from another host

exclude_docs: /plugins/
hooks:
  - docs/plugins/outside_files.py

validation:
  omitted_files: warn
  absolute_links: warn
  unrecognized_links: warn
  anchors: warn

markdown_extensions:
  - pymdownx.highlight:
      noclasses: true
  - pymdownx.superfences

plugins:
  - search
  - mkdocstrings:
      handlers:
        python:
          paths: [.]
          options:
            extensions: [docs/plugins/fenced_doctests.py]
            docstring_section_style: list
            docstring_options:
              returns_multiple_items: false
              returns_named_value: false
              # A docstring may describe the keywords that **options takes.
              warn_unknown_params: false
              warn_missing_types: false
            filters: ["!^_", "!^(layout|draw|leaving_out|with_remarks|unless_failed)$"]
            show_if_no_docstring: true
            inherited_members: true
            heading_level: 3
            show_root_heading: true
            show_bases: false
            show_source: false

nav:
  - README.md
  - Start:
      - Tutorial: tutorial.md
      - gallery.md
      - examples/README.md
      - method.md
  - Guides:
      - solving.md
      - phases.md
      - bayes.md
      - classes.md
      - printing.md
      - closed-forms.md
      - claims.md
      - ridge.md
      - fitting.md
  - Reference:
      - commands.md
      - model-files.md
      - data.md
      - estimators.md
      - svm.md
      - bounds.md
      - data-files.md
      - formats.md
      - python.md
      - api.md
      - limits.md
      - glossary.md
  - Evidence:
      - proofs.md
      - audit.md
      - performance.md
  - Development:
      - contributing.md
      - architecture.md
      - CHANGELOG.md
