# The work of site.pp, for Ansible.
- hosts: all
  tasks:
    - file: {path: /root/bench, state: directory}
    - copy: {dest: /root/bench/kernel, content: "{{ ansible_system }}\n"}
    - debug: {msg: hello}
