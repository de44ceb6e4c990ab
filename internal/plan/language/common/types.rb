module Rivet
  module Plan
    # Makes Bolt's data types known to Puppet.
    module Types
      CLASSES = {
        'Target' => Bolt::Target, 'Result' => Bolt::Result, 'ApplyResult' => Bolt::ApplyResult,
        'ResultSet' => Bolt::ResultSet, 'Future' => Future, 'ResourceInstance' => Bolt::ResourceInstance,
        'ContainerResult' => Bolt::ContainerResult
      }.freeze
      ALIASES = {
        'Boltlib::TargetSpec' => 'Variant[String[1], Target, Array[Boltlib::TargetSpec]]',
        'TargetSpec' => 'Boltlib::TargetSpec',
        'Boltlib::PlanResult' => 'Variant[Boolean, Numeric, String, Undef, Error, Result, ApplyResult, ResultSet, Target, Future, ' \
                                 'ResourceInstance, ContainerResult, Array[Boltlib::PlanResult], Hash[String, Boltlib::PlanResult]]',
        'PlanResult' => 'Boltlib::PlanResult'
      }.freeze

      # Ruby's own text for these holds a memory address, which no replay would reproduce.
      module Inspectable
        def inspect
          to_s
        end
      end

      class << self
        # The loader is the environment's public one, and its loaders are in Puppet's context.
        def install(loader)
          Object.prepend(BoltIsLoaded)
          Puppet::Pops::Time::TimeData.include(Inspectable)
          CLASSES.each_value { |implementation| implementation.include(Puppet::Pops::Types::PuppetObject) }
          Bolt::ResultSet.include(Puppet::Pops::Types::Iterable, Puppet::Pops::Types::IteratorProducer)

          types = CLASSES.map { |name, implementation| object_type(name, implementation, loader) } +
                  ALIASES.map { |name, text| alias_type(name, text) }
          types.each { |type| loader.add_entry(:type, type.name.downcase, type, nil) }
          [loader.load(:type, 'error'), *types].each { |type| type.resolve(loader) }
        end

        # Whether a plan or a block may return the value. Asking Puppet would visit every result.
        def plan_result?(value)
          case value
          when Array then value.all? { |item| plan_result?(item) }
          when Hash then value.all? { |key, item| key.is_a?(String) && plan_result?(item) }
          when nil, true, false, Integer, Float, String, Puppet::DataTypes::Error, *CLASSES.values then true
          else false
          end
        end

        private

        def object_type(name, implementation, loader)
          Puppet::DataTypes.create_loaded_type(name, loader) do
            interface implementation::INTERFACE
            implementation_class implementation
          end
        end

        def alias_type(name, text)
          Puppet::Pops::Types::PTypeAliasType.new(name, Puppet::Pops::Parser::EvaluatingParser.singleton.parse_string(text).body)
        end
      end
    end
  end
end
