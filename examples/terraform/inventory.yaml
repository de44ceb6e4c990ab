groups:
  - name: web
    targets:
      - _plugin: terraform
        dir: tf
        resource_type: ^terraform_data\.web\.
        target_mapping:
          name: output.value.name
          vars:
            role: output.value.role
    config:
      # The machines are pretend, so their commands run on this one. For real machines, remove
      # this and map `uri` to an address.
      transport: local
