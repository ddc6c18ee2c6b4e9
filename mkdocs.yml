site_name: langchain_customeval
# Pages then link to files, so the site opens from disk without a server.
use_directory_urls: false

theme:
  name: material
  font: false  # Web fonts would be a request to another host.
  features: [content.code.copy, navigation.sections, toc.follow]
  palette:
    - media: "(prefers-color-scheme: light)"
      scheme: default
    - media: "(prefers-color-scheme: dark)"
      scheme: slate

validation:
  omitted_files: warn
  unrecognized_links: warn
  anchors: warn

hooks: [docs/reference/hooks.py]
exclude_docs: |
  *.py
  __pycache__/

markdown_extensions:
  - admonition
  - pymdownx.highlight
  - pymdownx.superfences
  - toc:
      permalink: true

plugins:
  - search
  - mkdocstrings:
      handlers:
        python:
          options:
            extensions: [docs/reference/hooks.py:DoctestExamples]
            docstring_style: google
            docstring_section_style: list
            docstring_options:
              # Options behind `**options` are documented by name, and have no annotation there.
              warn_unknown_params: false
              warn_missing_types: false
              returns_multiple_items: false
              returns_named_value: false
            filters: ["!^_"]
            line_length: 80
            members_order: source
            merge_init_into_class: true
            separate_signature: true
            show_bases: false
            show_overloads: false
            show_root_full_path: false
            show_root_heading: true
            show_signature_annotations: true
            show_source: false
            signature_crossrefs: true

nav:
  - Start here:
      - index.md
      - tutorial.md
      - running.md
      - evaluators.md
      - comparing.md
  - Everyday:
      - data.md
      - judges.md
      - agents.md
      - traces.md
      - replay.md
      - writing-evaluators.md
      - command-line.md
      - viewer.md
  - When you need it:
      - calibrating.md
      - stopping-early.md
      - generating.md
      - execution.md
      - opentelemetry.md
      - langsmith.md
      - local-client.md
      - traffic.md
      - migrating.md
  - API reference:
      - reference/running.md
      - reference/heuristics.md
      - reference/comparing.md
      - reference/data.md
      - reference/judges.md
      - reference/agents.md
      - reference/replay.md
      - reference/writing-evaluators.md
      - reference/testing.md
      - reference/local-models.md
      - reference/execution.md
      - reference/langsmith.md
      - reference/providers.md
  - About:
      - benchmarks.md
      - architecture.md
