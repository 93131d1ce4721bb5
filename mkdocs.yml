site_name: retinue
site_description: Topic models for follow graphs and linked documents, with fast, checked Gibbs samplers
use_directory_urls: false  # so that the built site also opens from disk

nav:
  - Home: index.md  # README.md, added by the hook
  - Tutorial: tutorial.md
  - Guides:
      - input.md
      - fitting.md
      - models.md
      - recommending.md
      - shipping.md
      - reasons.md
      - groups.md
      - documents.md
      - text.md
      - seeds.md
      - report.md
      - diagnostics.md
      - posterior.md
      - scaling.md
      - paper.md
      - notebooks.md
  - Models and samplers:
      - plates.md
      - derivations.md
      - deriving.md
      - verify.md
      - extending.md
  - Reference:
      - reference/index.md
      - reference/data.md
      - reference/fits.md
      - reference/plots.md
      - reference/models.md
      - reference/samplers.md
      - glossary.md
  - Results:
      - results/index.md
      - results/speed.md
      - results/quality.md
      - results/updates.md
      - results/mixing.md
      - results/clustering.md
      - results/text.md
      - results/communities.md
      - results/calibration.md
      - results/replication.md
      - results/distances.md
      - results/mistakes.md
      - results/verdict.md
      - results/costs.md
  - Development:
      - contributing.md
      - design.md
      - Changelog: repository/CHANGELOG.md

not_in_nav: /repository/
validation:
  omitted_files: warn
  absolute_links: warn
  unrecognized_links: warn
  anchors: warn

theme:
  name: material
  font: false  # the site loads nothing from the network
  features: [content.code.copy, navigation.footer, navigation.indexes, navigation.sections]
extra_css: [site.css]

hooks: [scripts/site_hooks.py]

markdown_extensions:
  - admonition
  - pymdownx.arithmatex: { generic: true }
  - pymdownx.superfences
  - toc: { permalink: true }

plugins:
  - search
  - mkdocstrings:
      handlers:
        python:
          paths: [src]
          options:
            docstring_style: numpy
            docstring_section_style: list
            filters: ["!^_"]
            inherited_members: true
            members_order: source
            separate_signature: true
            show_bases: false
            show_root_heading: true
            show_source: false
