module Rivet
  module Plan
    # Go asks PuppetDB, for a plan and for a compile alike. See Call in internal/puppetdb.
    module PuppetDB
      def self.call(fields, instance)
        outcome = Plan.world.puppetdb(fields.merge('instance' => instance))
        raise Bolt::Error.new(*outcome['error'].values_at('msg', 'kind', 'details')) if outcome['error']

        outcome['value']
      end
    end

    module Functions
      define('puppetdb_query', 'Variant[String, Array[Data]] $query, String $instance?') do |query, instance = nil|
        PuppetDB.call({ 'query' => query }, instance)
      end

      define('puppetdb_fact', 'Array[String] $certnames, String $instance?') do |certnames, instance = nil|
        PuppetDB.call({ 'certnames' => certnames }, instance).map { |node| node.values_at('certname', 'facts') }.to_h
      end
    end
  end
end
