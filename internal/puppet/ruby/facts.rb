module Rivet
  # Gathers the facts of this host, or of a device, as Puppet does.
  class Facts
    MAX_WARNINGS = 20
    MAX_WARNING = 500

    def self.find(environment, name, device)
      Puppet[:include_legacy_facts] = true if Puppet.settings.include?(:include_legacy_facts) # off since Puppet 8
      facts = Puppet::Node::Facts.indirection.find(name, environment: environment)
      # Not through the certname setting, which refuses capitals.
      facts.values['clientcert'] = name if device
      facts
    end

    # Providers ask Facter for the few facts that they need, so there is no call to resolve all.
    def self.expose(environment)
      Facter.reset
      Facter.search_external(environment.modules.select(&:has_external_facts?).map(&:plugin_fact_directory))
      Puppet.initialize_facts
    end

    def initialize(request, environment, device)
      @name = request['name']
      @environment = environment
      @device = device
    end

    def run
      logs = Runtime.collect_logs
      values = Facts.find(@environment, @name, @device).values
      warnings = []
      facts = values.map { |name, value| clean(name, value, warnings) }.to_h
      { 'facts' => facts, 'warnings' => (unrunnable + warnings + complaints(logs)).uniq.first(MAX_WARNINGS) }
    rescue StandardError, ScriptError, SystemExit => e
      raise Failure, "Could not gather facts: #{Text.sentence(e)}"
    end

    private

    def clean(name, value, warnings)
      Text.clean([name, value]) do
        warnings << "The fact #{name.to_s.inspect} holds bytes that are not UTF-8, or a number that is not finite; they were replaced."
      end
    end

    # Facter passes over these in silence.
    def unrunnable
      directories = @environment.modules.select(&:has_external_facts?).map(&:plugin_fact_directory)
      files = directories.flat_map { |directory| Dir.entries(directory).map { |name| File.join(directory, name) } }
      scripts = files.select { |file| File.file?(file) && File.stat(file).executable? && file !~ /\.(txt|json|ya?ml)\z/ }
      return [] if scripts.all? { |file| File.executable?(file) }

      ["The scripts in facts.d gave no facts, as #{CACHE} is mounted noexec. Use a user whose home lets programs run."]
    end

    # Facter leaves out a fact that raises or is not text, and only its log says so.
    def complaints(logs)
      logs.select { |log| %i[warning err crit].include?(log.level) }.map do |log|
        message = Text.clean(log.message)
        (@device ? @device.redact(message) : message)[0, MAX_WARNING]
      end
    end
  end
end
