module Rivet
  module Plan
    module Yaml
      # One step, checked when it is made.
      class Step
        # The keys that an action needs and those that it allows, beside its own and the common ones.
        Kind = Struct.new(:function, :needs, :allows)
        ON_TARGETS = %w[run_as catch_errors].freeze
        KINDS = {
          'command' => Kind.new('run_command', %w[targets], ON_TARGETS + %w[env_vars]),
          'script' => Kind.new('run_script', %w[targets], ON_TARGETS + %w[arguments pwsh_params env_vars]),
          'task' => Kind.new('run_task', %w[targets], ON_TARGETS + %w[parameters noop]),
          'upload' => Kind.new('upload_file', %w[destination targets], ON_TARGETS),
          'download' => Kind.new('download_file', %w[destination targets], ON_TARGETS),
          'plan' => Kind.new('run_plan', [], ON_TARGETS + %w[parameters]),
          'resources' => Kind.new(nil, %w[targets], ON_TARGETS + %w[noop]),
          'eval' => Kind.new(nil, [], []),
          'message' => Kind.new('out::message', [], []),
          'verbose' => Kind.new('out::verbose', [], [])
        }.freeze
        COMMON = %w[name description targets].freeze
        COLLECTIONS = { 'parameters' => Hash, 'env_vars' => Hash, 'pwsh_params' => Hash, 'arguments' => Array, 'resources' => Array }.freeze
        MAY_BE_BLANK = %w[arguments pwsh_params].freeze

        attr_reader :name

        # Taken are the names of the parameters and of the steps before it.
        def initialize(document, steps, index, taken)
          @document = document
          @fields = steps[index]
          @line = document.line(steps, index)
          @title = "Step #{index + 1}"
          refuse('it must be a map, such as {command: uptime, targets: web}') unless @fields.is_a?(Hash)
          read_name(taken) if @fields.key?('name')
          read_action
          check_keys
          check_collections
          @fields = @fields.merge('resources' => @resources.declared) if (@resources = read_resources)
          parse_expressions
        end

        # Returns the step's result.
        def run(scope)
          given = Yaml.evaluate(@fields.reject { |key, _| key == 'name' }, scope)
          return given['eval'] if @action == 'eval'
          return call(scope, @kind.function, arguments(given)) unless @resources

          call(scope, 'apply_prep', [given['targets']])
          @resources.apply(scope, given['targets'], options(given, 'description'), given['resources'])
        rescue StandardError => e
          placed = e.is_a?(Puppet::ParseErrorWithIssue) ? e.line : Plan.catchable(e)&.kind == EVALUATION_ERROR
          Outcome.point(e, @document.file, @line) unless placed
          raise
        end

        private

        def refuse(problem, line = @line)
          @document.refuse("#{@title} is not valid: #{problem}.", line)
        end

        def refuse_key(key, problem)
          refuse(problem, @document.line(@fields, key))
        end

        def read_name(taken)
          @name = Yaml.literal(@fields['name'])
          refuse_key('name', "#{Yaml.quote([name])} cannot be a name. #{NAMING}") unless Yaml.name?(name)
          @title = "#{@title} ('#{name}')"
          refuse_key('name', 'a parameter or an earlier step has the same name') if taken.include?(name)
        end

        def read_action
          actions = @fields.keys & KINDS.keys
          refuse("it has no action. Give it one of #{KINDS.keys.join(', ')}") if actions.empty?
          refuse("it has the actions #{Yaml.quote(actions)}. Give each a step of its own") if actions.size > 1
          @action = actions.first
          @kind = KINDS[@action]
        end

        def check_keys
          known = @kind.needs | @kind.allows | COMMON
          unknown = @fields.keys - known - [@action]
          refuse_key(unknown.first, "'#{@action}' takes no #{Yaml.quote(unknown)}. It takes #{known.sort.join(', ')}") unless unknown.empty?
          missing = @kind.needs - @fields.keys
          refuse("'#{@action}' needs #{Yaml.quote(missing)}") unless missing.empty?
        end

        def check_collections
          @fields.slice(*COLLECTIONS.keys).each do |key, value|
            next if value.is_a?(COLLECTIONS[key]) || (value.nil? && MAY_BE_BLANK.include?(key))

            refuse_key(key, "'#{key}' must be written out as a #{COLLECTIONS[key] == Hash ? 'map' : 'list'}, whose values may be expressions")
          end
          twice = @fields.keys.find { |key| @fields['parameters']&.key?("_#{key}") }
          refuse_key(twice, "it has both '#{twice}' and the parameter '_#{twice}'. Keep one") if twice
        end

        def read_resources
          Resources.new(@document, @fields['resources'], @line) { |problem, line| refuse(problem, line) } if @action == 'resources'
        end

        def parse_expressions
          @fields.each do |key, value|
            Yaml.replace(value) do |expression|
              expression.parse { |line, reason| refuse("'#{key}' does not parse. #{reason.chomp('.')}. #{QUOTING}", line) }
            end
          end
        end

        def arguments(given)
          object = given[@action]
          return [object] if %w[message verbose].include?(@action)
          return [object, *[given['targets']].compact, options(given)] if @action == 'plan'

          [object, *given.slice('destination').values, given['targets'], given['description']&.to_s, options(given)]
        end

        def options(given, *more)
          marked = given.slice(*ON_TARGETS, 'env_vars', 'noop', *more).compact.transform_keys { |key| "_#{key}" }
          script = given.slice('arguments', 'pwsh_params').reject { |_, value| value.nil? || value.empty? }
          given.fetch('parameters', {}).merge(marked, script)
        end

        def call(scope, name, arguments)
          function = Puppet.lookup(:loaders).private_environment_loader.load(:function, name)
          Puppet::Pops::PuppetStack.stack(@document.file, @line, function, :call, [scope, *arguments])
        end
      end
    end
  end
end
