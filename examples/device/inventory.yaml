# With no run-on, the proxy is this machine.
targets:
  - name: switch1
    config:
      transport: remote
      remote:
        remote-transport: appliance
        host: 127.0.0.1
        port: 8642
        token: example-token
