groups:
  - name: web
    targets: [] # The plan adds those that Terraform has made.

config:
  ssh:
    user: deploy
    run-as: root

plugin_hooks:
  puppet_library:
    plugin: package # the distribution's agent
