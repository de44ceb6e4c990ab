module Rivet
  # What all the catalogs of a run share: settings and modules.
  class Project
    # Bolt's name for it, which shows as $environment.
    ENVIRONMENT = :bolt_catalog
    CLOUD_FACTS = %w[ec2_metadata ec2_userdata gce az_metadata cloud].freeze
    # These default to this machine's name, and manifests can read them in $settings.
    ANONYMOUS = %w[--certname rivet --srv_domain invalid].freeze

    # After a byte-order mark, Hiera would read only the first line of a file, and say nothing.
    module UnmarkedYaml
      def safe_load(yaml, *rest)
        super(yaml.is_a?(String) && yaml.encoding == Encoding::UTF_8 ? yaml.delete_prefix("\uFEFF") : yaml, *rest)
      end
    end

    # Loading a type may ask Facter about this machine. That must never go out to the network.
    def self.block_cloud_facts
      Facter::Options[:blocked_facts] = Array(Facter::Options[:blocked_facts]) | CLOUD_FACTS if defined?(Facter::Options)
    end

    def initialize(config)
      require 'puppet/util/yaml'
      Puppet::Util::Yaml.singleton_class.prepend(UnmarkedYaml)
      configure(config)
      @environment = create_environment(config)
      Runtime.enter(@environment)
    end

    def compile(manifest, request)
      external = Puppet::TrustedExternal.retrieve(request['name']) if defined?(Puppet::TrustedExternal)
      Compilation.new(request, @environment, manifest).answer(external || {})
    end

    private

    def configure(config)
      Puppet[:strict] = :warning
      Puppet[:strict_variables] = false
      Puppet[:rich_data] = true
      Puppet[:hiera_config] = literal(config['hiera_config']) if config['hiera_config']
      command = config['trusted_external_command']
      Puppet[:trusted_external_command] = literal(command) if command
    end

    # Puppet expands $name in a setting and has no escape for it.
    def literal(path)
      return path unless path.include?('$')

      raise Failure, "Puppet cannot use #{path}, because the path has a $ in it. Rename it."
    end

    # The list of modules is given, since the project's own is on no modulepath.
    def create_environment(config)
      environment = Puppet::Node::Environment.create(ENVIRONMENT, config['modulepath'])
      modules = config['modules'].map do |found|
        Puppet::Module.new(found['name'], found['dir'], environment)
      rescue Puppet::Module::Error => e
        Puppet.warning("The module in #{found['dir']} is left out: #{e.message}")
        nil
      end.compact
      environment.define_singleton_method(:modules) { modules }
      environment
    end
  end
end
