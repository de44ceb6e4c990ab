name: device_example
modulepath: [modules]
