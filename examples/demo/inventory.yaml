# `make demo` starts these hosts. To use your own, list them here. Keys and known hosts come from
# your SSH configuration.
groups:
  - name: web
    targets: [h1, h2, h3]

config:
  ssh:
    user: deploy
    run-as: root

plugin_hooks:
  puppet_library:
    plugin: package # the distribution's agent
