site_name: motifscan
theme:
  name: readthedocs
  highlightjs: false
hooks: [scripts/manual_pages.py]
validation:
  anchors: warn
plugins:
  - search
nav:
  - Start: index.md
  - tutorial.md
  - recipes.md
  - Sites: [scanning.md, scores.md, variants.md]
  - Peaks: [enrichment.md, discovering.md, spacing.md, pairs.md]
  - Samples and cells: [activity.md, footprints.md]
  - Inputs: [motifs.md, comparing.md, sequences.md]
  - Judging: [evaluating.md, benchmarking.md, quality.md, training.md, patterns.md, experiments.md, studies.md]
  - Reference:
      - conventions.md
      - commands.md
      - api.md
      - coming-from.md
      - performance.md
      - validation.md
      - limits.md
      - architecture.md
      - citing.md
