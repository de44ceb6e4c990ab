require 'json'
require 'puppet'

# What the tasks that use Puppet's providers share.
module ProviderTask
  # Yields the parameters, and prints the block's value or its failure.
  def self.run
    params = JSON.parse($stdin.read.force_encoding('UTF-8'))
    Puppet.initialize_settings
    puts JSON.generate(yield(params))
  rescue StandardError => e
    message = e.message.dup.force_encoding('UTF-8').scrub
    puts JSON.generate(status: 'failure', _error: { kind: 'puppet_error', msg: message, details: {} })
    exit 1
  end

  # Puppet makes a resource whose provider is missing or unfit, and complains only in a transaction.
  def self.provider(type, params, attributes = {})
    name = params['name']
    raise ArgumentError, "#{name} is not the name of a #{type}." if name.start_with?('-')

    provider = Puppet::Type.type(type).new({ name: name, provider: params['provider'] }.merge(attributes).compact).provider
    raise Puppet::Error, "Puppet has no provider for the #{type} #{name} that works on this host." unless provider&.class&.suitable?

    provider
  end
end
