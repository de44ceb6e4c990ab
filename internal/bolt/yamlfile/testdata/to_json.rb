# Prints Ruby's reading of the YAML on stdin, as the reference for ours.
require 'json'
require 'yaml'

puts JSON.generate(YAML.safe_load($stdin.read))
