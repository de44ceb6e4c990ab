version: 5
plan_hierarchy:
  - {name: plans, path: plans.yaml}
