version: 5
defaults:
  datadir: data
  data_hash: yaml_data
hierarchy:
  - name: Each product
    path: products/%{facts.productname}.yaml
  - name: Every device
    path: common.yaml
