module Rivet
  module Plan
    module Functions
      define('get_targets', TARGETS) { |spec| Plan.world.select(spec) }

      define('get_target', TARGETS) do |spec|
        targets = Plan.world.select(spec)
        next targets.first if targets.size == 1

        raise Bolt::Error.new("get_target needs exactly one target, and '#{Array(spec).join(',')}' is #{targets.size}. Use get_targets.",
                              'bolt.inventory/validation-error')
      end

      %w[add_to_group remove_from_group].each do |name|
        define(name, "#{TARGETS}, String[1] $group") do |spec, group|
          targets = Plan.world.select(spec)
          Plan.world.change(name, 'targets' => targets.map(&:name), 'group' => group)
          targets
        end
      end

      define('set_var', 'Target $target, String $key, Data $value') { |target, key, value| target.set_var(key, value) }
      define('add_facts', 'Target $target, Hash $facts') { |target, facts| target.add_facts(facts) }
      define('set_feature', 'Target $target, String[1] $feature, Boolean $present?') { |target, *rest| target.set_feature(*rest) }
      define('set_config', 'Target $target, Variant[String, Array[String]] $path, Any $value') { |target, *rest| target.set_config(*rest) }

      define('resolve_references', 'Data $references') { |references| Plan.link.ask('resolve', 'references' => references) }

      define('puppetdb_command', 'String[1] $command, Integer $version, Hash[Data, Data] $payload, String $instance?') do |name, version, payload, instance = nil|
        PuppetDB.call({ 'command' => { 'name' => name, 'version' => version, 'payload' => payload } }, instance)
      end
    end
  end
end
