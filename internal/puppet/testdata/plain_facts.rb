# Puppet's own fact collection with nothing tuned. usage: ruby plain_facts.rb MODULEPATH
require 'json'
require 'puppet'
require 'tmpdir'

Dir.mktmpdir do |root|
  Puppet.initialize_settings(%w[confdir codedir vardir rundir logdir].flat_map { |name| ["--#{name}", File.join(root, name)] })
  Puppet[:include_legacy_facts] = true if Puppet.settings.include?(:include_legacy_facts)
  environment = Puppet::Node::Environment.create(:production, [ARGV.fetch(0)])
  environment.each_plugin_directory { |lib| $LOAD_PATH << lib }
  puts JSON.generate(Puppet::Node::Facts.indirection.find('node', environment: environment).values)
end
