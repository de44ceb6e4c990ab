vars:
  api_token: {_plugin: env_var, var: SECRET_PLUGIN_VALUE}
targets:
  - name: by-password
    uri: h1
    config:
      ssh:
        user: typist
        password: {_plugin: env_var, var: SECRET_PASSWORD}
  - name: bad-password
    uri: h1
    config:
      ssh:
        user: typist
        password: {_plugin: env_var, var: SECRET_WRONG_PASSWORD}
  - name: by-key
    uri: h1
    config:
      ssh:
        user: keyholder
        private-key: {key-data: {_plugin: env_var, var: SECRET_KEY}}
        run-as: root
        sudo-password: {_plugin: env_var, var: SECRET_SUDO_PASSWORD}
  - name: bad-sudo
    uri: h1
    config:
      ssh:
        user: keyholder
        private-key: {key-data: {_plugin: env_var, var: SECRET_KEY}}
        run-as: root
        sudo-password: {_plugin: env_var, var: SECRET_WRONG_PASSWORD}
