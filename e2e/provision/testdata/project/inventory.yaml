groups:
  - name: web
    targets:
      - _plugin: terraform
        dir: tf
        resource_type: terraform_data.web
        target_mapping: {uri: output.value.address}
config:
  ssh: {user: deploy, run-as: root}
plugin_hooks:
  puppet_library: {plugin: package}
