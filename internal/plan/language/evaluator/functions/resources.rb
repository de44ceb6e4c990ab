module Rivet
  module Plan
    # A Ruby function that notes a resource must run again in a replay.
    module Resources
      class << self
        remove_method :changing

        def changing
          Recording.escape
        end
      end
    end

    # Lets a plan write Package or File['/etc/motd'], which Puppet knows only while it compiles.
    module ResourceTypes
      def find(wanted)
        super || (set_entry(wanted, Puppet::Pops::Types::TypeFactory.resource(wanted.name)) if resource_type?(wanted))
      end

      private

      def resource_type?(wanted)
        return false unless wanted.type == :type && !wanted.qualified?

        Puppet::Pops::Loader::StaticLoader::BUILTIN_TYPE_NAMES_LC.include?(wanted.name) ||
          Puppet.lookup(:current_environment).modules.any? { |found| File.file?("#{found.path}/lib/puppet/type/#{wanted.name}.rb") }
      end
    end

    module Functions
      wanted = 'Variant[String, Type[Resource]]'
      define('get_resources', "#{TARGETS}, Variant[#{wanted}, Array[#{wanted}]] $resources") do |targets, resources|
        queries = [resources].flatten.map do |resource|
          next [resource.type_name, resource.title] unless resource.is_a?(String) || resource.type_name.nil?

          /\A(\w+)(?:\[(?:'(.+)'|"(.+)"|(.+))\])?\z/.match(resource.to_s)&.captures&.compact ||
            raise(Bolt::Error.new("get_resources takes a type or one resource, as in Package or File[/etc/motd], and '#{resource}' is neither.",
                                  'bolt/get-resources'))
        end
        action = Action.new('get_resources', targets, [])
        results = action.perform(nil, { 'queries' => queries.map { |query| query.compact.join('/') } })
        action.conclude(results, 'apply_helpers::query_resources', 'run_task')
      end

      given = 'Variant[Hash, ResourceInstance]'
      define('set_resources', "Target $target, Variant[#{given}, Array[#{given}]] $resources") do |target, resources|
        [resources].flatten(1).uniq.map do |resource|
          if resource.is_a?(Hash)
            # A report says resource_type, and get_resources says parameters.
            fields = { 'type' => resource['resource_type'], 'state' => resource['parameters'] }
                     .merge(resource.slice(*Bolt::ResourceInstance::FIELDS.keys).compact)
            fields['target'] = call_function('get_target', fields['target'] || target)
            resource = call_function('new', Bolt::ResourceInstance._pcore_type, fields)
          end
          raise Bolt::ValidationError, "#{resource} belongs to #{resource.target}, so it cannot be set on #{target}." if resource.target != target

          Resources.note(resource)
        end
      end
    end
  end
end
