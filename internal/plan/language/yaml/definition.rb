module Rivet
  module Plan
    # Plans that are written in YAML. Puppet's loader calls create for each.
    module Yaml
      NAMING = 'Use small letters, digits and _, do not begin with a digit, and avoid facts, trusted and server_facts'
      QUOTING = 'If it is meant as text, put it in single quotes'

      class << self
        # Puppet checks the parameters and fills in their defaults, as for any plan.
        def create(loader, name, file, _text)
          definition = Definition.new(Document.new(file), loader.private_loader)
          closure = Puppet::Pops::Evaluator::Closure::Named.new(name.name, definition, definition)
          function = Puppet::Functions.create_function(name.name, Puppet::Functions::PuppetFunction) { init_dispatch(closure) }
          function.new(nil, loader.private_loader)
        end

        def name?(name)
          name.is_a?(String) && name.match?(/\A[a-z_][a-z0-9_]*\z/) && !%w[facts trusted server_facts].include?(name)
        end

        def quote(keys)
          keys.map { |key| "'#{key}'" }.join(' and ')
        end
      end

      # A whole plan, checked when it is made. To Puppet's closure it is both model and evaluator.
      class Definition
        KEYS = %w[description parameters private return steps version].freeze
        PARAMETER_KEYS = %w[default description type].freeze

        # The first four are named by Puppet. The value is the default.
        Parameter = Struct.new(:name, :type_expr, :value, :captures_rest, :type_text, :description, :line)

        attr_reader :parameters, :description, :file

        def initialize(document, loader)
          @document = document
          @file = document.file
          @loader = loader
          @fields = document.root
          check_keys(@fields, KEYS, 'A plan')
          refuse("The key 'private' must be true or false.", @fields, 'private') unless [true, false, nil].include?(@fields['private'])
          @description = Yaml.literal(@fields['description'])&.to_s
          @parameters = read_parameters(@fields.fetch('parameters', {}))
          @steps = read_steps(@fields['steps'])
          Yaml.replace(@fields['return']) do |expression|
            expression.parse { |line, reason| Source.refuse("'return' does not parse. #{reason.chomp('.')}. #{QUOTING}.", file, line, EVALUATION_ERROR) }
          end
        end

        def private?
          @fields['private'] == true
        end

        def line
          @document.line(@fields, 'parameters')
        end

        def body; end

        def return_type; end

        # Types and defaults are values already.
        def evaluate(value, _scope)
          value
        end

        def evaluate_block_with_bindings(scope, arguments, _body)
          value = scope.with_local_scope(arguments) do
            @steps.each do |step|
              result = step.run(scope)
              scope.setvar(step.name, result) if step.name
            end
            Yaml.evaluate(@fields['return'], scope)
          end
          throw :return, Puppet::Pops::Evaluator::Return.new(value, file, nil)
        end

        private

        def refuse(message, collection, key)
          @document.refuse(message, @document.line(collection, key))
        end

        def check_keys(fields, known, whose)
          unknown = fields.keys - known
          refuse("#{whose} takes no #{Yaml.quote(unknown)}. It takes #{known.join(', ')}.", fields, unknown.first) unless unknown.empty?
        end

        def read_parameters(all)
          refuse("The key 'parameters' must map each name to its type, default and description.", @fields, 'parameters') unless all.is_a?(Hash)
          all.map do |name, fields|
            fields ||= {}
            refuse("'#{name}' cannot be the name of a parameter. #{NAMING}.", all, name) unless Yaml.name?(name)
            refuse("The parameter '#{name}' must be a map, such as {type: String}.", all, name) unless fields.is_a?(Hash)
            check_keys(fields, PARAMETER_KEYS, "The parameter '#{name}'")
            type, default, description = Yaml.literal(fields).values_at('type', 'default', 'description')
            Parameter.new(name, read_type(name, fields), default, false, type&.to_s&.strip, description&.to_s, @document.line(all, name))
          end
        end

        def read_type(name, fields)
          Puppet::Pops::Types::TypeParser.singleton.parse(Yaml.literal(fields['type']).to_s, @loader) if fields['type']
        rescue Puppet::Error, ArgumentError => e
          Source.refuse("The type of the parameter '#{name}' is not valid. #{Outcome.brief(e)['msg']}", file, @document.line(fields, 'type'))
        end

        def read_steps(list)
          refuse("A plan needs the key 'steps', with a list.", @fields, 'steps') unless list.is_a?(Array)
          taken = parameters.map(&:name)
          list.each_index.map { |index| Step.new(@document, list, index, taken).tap { |step| taken << step.name } }
        end
      end
    end
  end
end
