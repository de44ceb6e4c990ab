module Rivet
  # Reads the state of resources, as `puppet resource` does.
  module Resources
    def self.find(queries, environment, device)
      Facts.expose(environment) unless device
      Puppet.override(loaders: Puppet::Pops::Loaders.new(environment)) do
        source = Puppet::Resource.indirection
        found = queries.flat_map { |query| source.public_send(query.include?('/') ? :find : :search, query, environment: environment) }
        { 'resources' => found.compact.map(&:to_data_hash) }
      end
    end
  end
end
