module Rivet
  # Applies a catalog and returns Puppet's report. Neither is written to disk.
  class Apply
    def initialize(request, environment, device)
      @request = request
      @environment = environment
      @device = device
    end

    def run(waited_for)
      configure
      report = Puppet::Transaction::Report.new(@request['catalog']['version'], @environment.name.to_s)
      Puppet::Util::Log.newdestination(report)
      Puppet.notice("Waited for #{waited_for} to finish") if waited_for
      Puppet.override(loaders: Puppet::Pops::Loaders.new(@environment)) { apply(prepare_catalog, report) }
      report.finalize_report
      { 'name' => @request['name'], 'report' => redact(report.to_data_hash) }
    end

    private

    def configure
      Puppet[:default_file_terminus] = :file_server
      Puppet[:noop] = @request['noop']
      Puppet[:show_diff] = @request['noop']
      @request['settings'].each { |name, value| Puppet[name.to_sym] = value }
      Facts.expose(@environment) unless @device
    end

    def prepare_catalog
      data = @request['catalog']
      data['resources'].each { |resource| resource['parameters']&.delete('noop') } if @request['ignore_noop_parameters']
      facts = Facts.find(@environment, @request['name'], @device) if deferred?(data['resources'])
      catalog = Puppet::Resource::Catalog.from_data_hash(data)
      catalog.environment = @environment.name.to_s
      catalog.environment_instance = @environment
      # All at once, whatever preprocess_deferred says: a value that is resolved lazily, as is the
      # default since Puppet 8, loses its Sensitive mark. Puppet 5 has no such class.
      Puppet::Pops::Evaluator::DeferredResolver.resolve_and_replace(facts, catalog) if facts
      catalog.to_ral
    end

    def deferred?(data)
      case data
      when Hash then data['__ptype'] == 'Deferred' || deferred?(data.values)
      when Array then data.any? { |item| deferred?(item) }
      end
    end

    def apply(catalog, report)
      catalog.apply(report: report, network_device: !@device.nil?)
    rescue StandardError, ScriptError, SystemExit => e
      # Resources may have changed by now, so the report must get out. It will say "failed".
      report << Puppet::Util::Log.new(level: :err, message: Text.sentence(e))
    end

    def redact(report)
      return report unless @device

      events = report['resource_statuses'].values.flat_map { |status| status['events'] }
      (report['logs'] + events).each { |entry| entry['message'] &&= @device.redact(entry['message']) }
      report
    end
  end
end
