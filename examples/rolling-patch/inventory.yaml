# List your own hosts here. Keys and known hosts come from your SSH configuration.
groups:
  - name: web
    targets: [h2, h3]

config:
  ssh:
    user: deploy
    run-as: root
