module Rivet
  # A connection to a device through a module's Resource API transport.
  class Device
    # Hiding a shorter secret would garble the words around it, and give it away by doing so.
    MIN_SECRET = 4

    def initialize(name, connection, spare_api)
      @spare_api = spare_api
      @name = name
      @connection = connection
      @kind = connection['remote-transport']
    end

    # Yields while Puppet's facts and providers talk to the device.
    def connected
      load_transport
      @transport = Puppet::ResourceApi::Transport.connect(@kind, @connection.transform_keys(&:to_sym))
      Puppet::ResourceApi::Transport.inject_device(@kind, @transport)
      Puppet[:facts_terminus] = :network_device
      Puppet[:node_name_value] = @name
      Puppet.override(network_device: true) { yield }
    rescue StandardError, ScriptError => e
      raise Failure, "Device #{@name}: #{redact(Text.sentence(e))}"
    ensure
      close if @transport
    end

    def verify
      @transport.verify(context) if @transport.respond_to?(:verify)
    end

    # Transports and HTTP libraries tend to quote credentials in their errors and logs.
    def redact(message)
      secrets.reduce(Text.clean(message)) { |text, secret| text.gsub(secret, '[redacted]') }
    end

    private

    def load_transport
      unless @kind.is_a?(String) && @kind.match?(/\A\w+\z/)
        raise Failure, 'set remote-transport in its config.remote to the name of a Resource API transport'
      end
      unless $LOAD_PATH.any? { |lib| File.file?(File.join(lib, "puppet/transport/schema/#{@kind}.rb")) }
        raise Failure, "no module has the transport '#{@kind}' (lib/puppet/transport/schema/#{@kind}.rb). " \
                       'Check remote-transport, the modulepath and --required-modules'
      end
      load_resource_api
      require "puppet/transport/schema/#{@kind}"
      @schema = Puppet::ResourceApi::Transport.list[@kind]
    end

    def load_resource_api
      require 'puppet/resource_api'
      require 'puppet/resource_api/transport/wrapper'
    rescue LoadError => e
      if @spare_api
        $LOAD_PATH << Bundle.new(@spare_api).unpack
        @spare_api = nil
        retry
      end
      raise Failure, "its proxy needs the Resource API 1.8 or later (#{e.message}). " \
                     'Install the package ruby-puppet-resource-api or the gem puppet-resource_api there'
    end

    def context
      Puppet::ResourceApi::PuppetContext.new(@schema)
    end

    def close
      @transport.close(context) if @transport.respond_to?(:close)
    rescue StandardError
      nil # the work is done, and its result matters more
    end

    def secrets
      @secrets ||= begin
        sensitive = @schema ? @schema.attributes.select { |_, options| options[:sensitive] }.keys : []
        values = @connection.values_at('password', *sensitive.map(&:to_s)).map(&:to_s)
        values.select { |secret| secret.size >= MIN_SECRET }.sort_by { |secret| -secret.size }
      end
    end
  end
end
