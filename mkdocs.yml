site_name: regret
strict: true
use_directory_urls: false
theme: { name: readthedocs, highlightjs: false }
hooks: [docs/hooks.py]
exclude_docs: |
  hooks.py
  __pycache__/
not_in_nav: /repository/
validation: { omitted_files: warn, anchors: warn, unrecognized_links: warn }
markdown_extensions:
  - pymdownx.superfences
  - pymdownx.highlight: { noclasses: true }
plugins:
  - search
  - mkdocstrings:
      handlers:
        python:
          paths: [.]
          options:
            heading_level: 3
            show_root_heading: true
            show_source: false
            show_bases: false
            show_if_no_docstring: true
            inherited_members: true
            merge_init_into_class: true
            separate_signature: true
            members_order: source
            docstring_section_style: list
            docstring_options: { warn_missing_types: false }
            filters: ["!^_"]

# A page that is not named here joins "Background".
nav:
  - index.md
  - install.md
  - tutorial.md
  - How to:
      - Load your agent: agents.md
      - Your own network: networks.md
      - Stable-Baselines3 and the Zoo: stable-baselines3.md
      - Measure an encoder with a teacher: teachers.md
      - Use your environment: environments.md
      - Shift it: shifts.md
      - Run the usual benchmarks: benchmarks.md
      - See what the encoder lost: explain.md
      - Profile and compare: profiles.md
      - Export the repaired agent: export.md
      - Run many agents and seeds: studies.md
      - Make tables and figures: reports.md
      - Check a result before publishing: publishing.md
  - Reference:
      - options.md
      - reference.md
      - run-folder.md
  - Background:
      - method.md
      - searches.md
      - repairs.md
      - learners.md
      - exact.md
      - metric-learning.md
      - pong.md
      - reproduction.md
      - speed.md
  - architecture.md
