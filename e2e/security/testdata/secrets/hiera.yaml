version: 5
plan_hierarchy:
  - {name: plans, path: plans.yaml}
hierarchy:
  - {name: targets, path: plans.yaml}
