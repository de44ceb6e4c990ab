module Rivet
  module Plan
    # Loads plans, and calls them.
    module Plans
      NAME = /\A[a-z][a-z0-9_]*(::[a-z][a-z0-9_]*)*\z/.freeze
      MAX_DEPTH = 100

      class << self
        # Returns the plan as a closure.
        def find(name)
          plan = Puppet.lookup(:loaders).private_environment_loader.load(:plan, name.downcase) if NAME.match?(name.downcase)
          return plan.class.dispatcher.dispatchers.first if plan

          raise Bolt::Error.new("Could not find a plan named '#{name}'. Run `starter plan show` to list the plans.", 'bolt/unknown-plan')
        end

        def call(plan, parameters, run_as = nil)
          branch = Plan.branch
          name = plan.closure_name
          outer = branch.setting
          if outer.depth >= MAX_DEPTH
            raise Fatal.new("Plans are nested more than the limit of #{MAX_DEPTH} deep. Does #{name} call itself without end?", LIMIT_ERROR)
          end

          branch.with(plan: name, depth: outer.depth + 1, futures: [], run_as: run_as || outer.run_as) do
            check_result(evaluate(plan, parameters), "The plan #{name}", 'plan_name' => name)
          end
        end

        # The message names no value, as it may be a secret.
        def check_result(value, whose, details)
          return value if Types.plan_result?(value)

          raise Bolt::Error.new("#{whose} returned what a plan cannot. Return text, numbers, booleans, undef, targets, results or " \
                                'errors, or lists of those, or maps whose keys are text. Unwrap a Sensitive first.',
                                'bolt/invalid-plan-result', details)
        end

        private

        def evaluate(plan, parameters)
          Puppet.lookup(:global_scope).with_global_scope do |scope|
            returned = catch(:return) do
              plan.call_by_name_with_scope(scope, parameters, true)
              nil
            end
            returned&.value
          end
        rescue Puppet::ParseError => e
          raise unless Plan.branch.setting.depth == 1 && e.line.nil? && e.message.start_with?("#{plan.closure_name}:")

          raise Fatal, "#{Outcome.brief(e)['msg']} (#{declaration(plan.model, e.message)})"
        end

        # Where the parameter that a message names is declared, or else the plan.
        def declaration(model, message)
          parameter = model.parameters.find { |own| message.include?("parameter '#{own.name}'") }
          "#{model.file}:#{(parameter || model).line}"
        end
      end
    end
  end
end
