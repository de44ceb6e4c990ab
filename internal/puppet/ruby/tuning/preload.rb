module Rivet
  module Tuning
    # Loads, before the compiler forks, code that each catalog would otherwise load for itself.
    # None of it depends on a target.
    module Preload
      USUAL_TYPES = %w[stage component file notify exec package service].freeze
      REHEARSAL = <<~'PUPPET'
        class rehearsal (String $text = "${facts['kernel']}") { notify { $text: } }
        include rehearsal
      PUPPET

      # For a test, since a failure here shows only as slowness.
      def self.rehearsed?
        !@rehearsed.nil?
      end

      def self.run
        return unless Tuning.puppet?

        USUAL_TYPES.each { |name| Puppet::Type.type(name) }
        @rehearsed = rehearse
      rescue StandardError, ScriptError
        nil # a catalog that needs the broken part will say so
      end

      # In an environment of its own, so that nothing it defines remains.
      def self.rehearse
        hiera_config = Puppet[:hiera_config]
        Puppet[:hiera_config] = File.join(Puppet[:confdir], 'hiera.yaml')
        environment = Puppet::Node::Environment.create(:rehearsal, [])
        Puppet.override(environments: Puppet::Environments::Static.new(environment), current_environment: environment) do
          manifest = Puppet::Pops::Parser::EvaluatingParser.new.parse_string(REHEARSAL)
          request = { 'name' => 'rehearsal', 'facts' => { 'kernel' => 'none' }, 'vars' => {} }
          Compilation.new(request, environment, manifest).answer({})
        end
      ensure
        Puppet[:hiera_config] = hiera_config
      end
    end
  end
end
