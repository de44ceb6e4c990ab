module Rivet
  module Plan
    # One apply in a plan. Go has the run's compiler make a catalog for each target, from the code and
    # the variables that it is given here.
    class Apply < Action
      # Puppet would give an apply_executor only the statements, which do not say where the block is.
      module Evaluating
        def eval_ApplyExpression(expression, scope) # rubocop:disable Naming/MethodName -- Puppet's name
          arguments = unfold([], expression.arguments, scope)
          Puppet::Pops::PuppetStack.stack(expression.file, expression.line, Apply, :evaluate, [expression, arguments, scope])
        end
      end

      class << self
        def install
          Puppet::Pops::Evaluator::EvaluatorImpl.prepend(Evaluating)
        end

        def evaluate(expression, arguments, scope)
          raise ArgumentError, 'apply takes targets, and then at most a map of options.' unless (1..2).cover?(arguments.size)

          arguments.zip([%w[targets Boltlib::TargetSpec], ['options', 'Hash[String, Data]']]) do |value, (what, text)|
            type = Puppet::Pops::Types::TypeParser.singleton.parse(text, Puppet.lookup(:loaders).public_environment_loader)
            Puppet::Pops::Types::TypeAsserter.assert_instance_of("The #{what} argument of apply", type, value)
          end
          new(*arguments).block(expression, scope.to_hash(true, true))
        end

        # The modules that an option names, less those that are not there.
        def modules(function, names)
          known, missing = Array(names).map(&:to_s).partition { |name| Files.modules.key?(name) }
          Plan.say('warn', "The _required_modules of #{function} are not all installed: #{missing.join(', ')}.") if missing.any?
          known
        end
      end

      # As in Bolt, an option counts without its underscore too.
      def initialize(spec, options = {})
        options = options.transform_keys { |name| "_#{name.delete_prefix('_')}" }
        super('apply', spec, [options['_description']&.to_s, options])
      end

      # Applies the text of a manifest, which sees the variables. Returns a ResultSet.
      def manifest(code, variables = {})
        @source = { 'code' => code }
        start(code, variables)
      end

      # The whole file goes, so that heredocs stay whole and errors have their true lines.
      def block(expression, variables)
        @source = { 'code' => expression.locator.string, 'file' => expression.file, 'line' => expression.line, 'column' => expression.pos }
        require 'puppet/pops/pn'
        start(Puppet::Pops::Model::PNTransformer.transform(expression.body).to_s, variables)
      end

      private

      # Meaning stands for the code when a replay or a retry compares calls.
      def start(meaning, variables)
        return Bolt::ResultSet.new([]) if targets.empty?

        scope, names = ScopeCodec.new.pack(variables)
        required = options['_required_modules']
        arguments = { 'meaning' => Digest::SHA256.hexdigest(meaning), 'scope' => scope, 'scope_targets' => names,
                      'noop' => options['_noop'] ? true : false, 'modules' => required && Apply.modules('apply', required) }
        arguments['puppetdb'] = option('_puppetdb', String, 'text') if options['_puppetdb']
        set = Bolt::ResultSet.new(perform(nil, arguments, targets, Bolt::ApplyResult))
        return set if set.ok || catch_errors?

        raise Bolt::Error.new(set.error_set.map { |result| result.error.msg }.join("\n"), 'bolt/apply-failure',
                              'action' => 'apply', 'object' => 'catalog', 'result_set' => set)
      end

      def request(*)
        super.merge('source' => @source)
      end
    end

    # One call of apply_prep, whose _run_as is for the installation alone.
    class Preparation < Action
      def initialize(spec, options = {})
        super('apply_prep', spec, [options])
      end

      def prepare
        required = Array(options['_required_modules'])
        places = targets.map { |target| [target, place_of(target)] }.to_h
        results = perform(nil, { 'modules' => (Apply.modules('apply_prep', required) if required.any?),
                                 'install_as' => option('_run_as', String, 'text') })
        Plan.world.forget(targets.map(&:name))

        steps = results.group_by { |result| result.part && result.part.steps[result.position] }
        gathered = (steps.delete('facts') || []).partition { |result| places[result.target].first }.flatten
        gathered = gathered.group_by { |result| places[result.target].last }.values.flatten
        return conclude(gathered, 'apply_helpers::custom_facts', 'run_task') if steps.empty?

        unhooked = steps.delete('hook') || []
        conclude(steps.values.flatten + unhooked + gathered, nil)
      end

      private

      # Facts are listed by transport, with those of targets that had an agent first.
      def place_of(target)
        [target.features.include?('puppet-agent') || target.remote?, target.transport]
      end

      def request(branch, *)
        super.merge('run_as' => branch.setting.run_as)
      end
    end

    Functions.define('apply_prep', "#{Functions::TARGETS}, #{Functions::OPTIONS}") { |*arguments| Preparation.new(*arguments).prepare }
  end
end
