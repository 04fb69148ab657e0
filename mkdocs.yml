site_name: mmlfit
site_description: Pick a model and its parameters together, with nothing to tune.
theme:
  name: readthedocs
validation:
  anchors: warn
  omitted_files: warn
nav:
  - Start: index.md
  - Tasks:
      - Forecasting: forecasting.md
      - Holidays, shocks and counts: demand.md
      - Change points: changes.md
      - Many series: panels.md
      - Histograms: histograms.md
      - Distributions: distributions.md
      - Tables: tables.md
      - Regression: regression.md
      - Networks: networks.md
      - Fits and comparisons: models.md
      - Your own models: custom-models.md
      - Real codes: codes.md
      - Files: files.md
  - Background:
      - The method: method.md
      - Reference: reference.md
      - Adding a model: adding-a-model.md
      - Architecture: architecture.md
  - Benchmarks:
      - Overview: benchmarks/index.md
      - Forecasting: benchmarks/forecasting.md
      - AutoARIMA: benchmarks/arima.md
      - Forecasts' lengths: benchmarks/lengths.md
      - Holidays, shocks and counts: benchmarks/demand.md
      - Change points: benchmarks/changes.md
      - Many series: benchmarks/panels.md
      - Histograms: benchmarks/histograms.md
      - Distributions: benchmarks/distributions.md
      - Tables: benchmarks/tables.md
      - Regression: benchmarks/regression.md
      - Networks: benchmarks/networks.md
      - Models: benchmarks/models.md
      - Codes: benchmarks/codes.md
      - Files: benchmarks/files.md
