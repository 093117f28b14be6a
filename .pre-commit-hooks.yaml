- id: mllint
  name: mllint
  description: Find data leakage in machine-learning scripts and notebooks.
  entry: mllint --force-exclude
  language: python
  types_or: [python, jupyter]
  # One process sees every file, so a leak in a shared helper is reported once.
  require_serial: true
