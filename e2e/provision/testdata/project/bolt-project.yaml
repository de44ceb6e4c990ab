name: demo
modulepath: [modules, /usr/share/puppet/modules]
