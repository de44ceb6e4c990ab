version: 2
config:
  ssh: {user: all, port: 2201, tmpdir: /var/tmp, interpreters: {.rb: /all/ruby, .py: /all/python}}
facts: {site: {country: nl, city: all}, disks: [sda, sdb]}
vars: {limits: {cpu: 1}, owner: all}
features: [bash]
groups:
  - name: app
    config:
      ssh: {user: app}
    facts: {site: {city: app}, disks: [vda]}
    vars: {limits: {memory: 2}}
    features: [java]
    targets:
      - app3
      - {name: app1, uri: app1.example.net, alias: [leader, a1]}
      - {name: app20, uri: app20.example.net, vars: {owner: entry}}
    groups:
      - name: canary
        config:
          ssh: {user: canary, interpreters: {rb: [/canary/ruby, -w]}}
        plugin_hooks: {puppet_library: {plugin: package}}
        targets: [leader]
  - name: storage
    config:
      ssh: {user: storage, run-as: root}
    vars: {owner: storage}
    features: [zfs, bash]
    targets: [Store1.example.net]
    groups:
      - name: backup
        config:
          ssh: {user: backup, port: 2202}
        targets:
          - app3
          - {name: app20, uri: app20.backup.net, vars: {owner: later}, config: {ssh: {user: entry}}}
  - name: literal
    targets: ["app2*", "[2001:db8::1]:22"]
  - name: spare
    targets:
    groups:
