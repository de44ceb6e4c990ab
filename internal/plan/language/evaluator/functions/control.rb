module Rivet
  module Plan
    class << self
      # Returns the block's value, or as an Error what stopped it, if that can be caught.
      def catching(kinds = nil)
        yield
      rescue StandardError => e
        error = catchable(e)
        raise unless error && (kinds.nil? || kinds.include?(error.kind))

        error.to_puppet_error
      end

      # The values of branches that are over, with Errors for those that failed if that is allowed.
      def gather(branches, catch_errors)
        values = branches.map { |branch| branch.error ? catching { raise branch.error, cause: branch.error.cause } : branch.value }
        failed = branches.each_index.select { |i| branches[i].error }
        return values if failed.empty? || catch_errors

        raise Bolt::Error.new("The plan stopped: #{failed.size} of #{branches.size} parallel blocks failed. The first said: #{values[failed.first].msg}",
                              'bolt/parallel-failure', 'action' => 'parallelize', 'failed_indices' => failed, 'results' => values)
      end

      # Every branch that background has started.
      def background
        @background ||= []
      end
    end

    module Functions
      define('run_plan', "String[1] $plan, #{OPTIONS}", "String[1] $plan, #{TARGETS}, #{OPTIONS}") do |name, *rest|
        options, parameters = (rest.last.is_a?(Hash) ? rest.pop : {}).partition { |key, _| key.start_with?('_') }.map(&:to_h)
        plan = Plans.find(name)
        unless rest.empty?
          slot = (%w[nodes targets] & plan.parameter_names).first
          raise ArgumentError, "The plan #{name} takes no targets: it has no parameter $targets." unless slot
          raise ArgumentError, "The plan #{name} is given its $#{slot} twice." if parameters.key?(slot)

          parameters[slot] = rest.first
        end
        group = Plan.branch.open_group('plan', plan.closure_name, Plan.site)
        run = -> { Plan.branch.in_group(group) { Plans.call(plan, parameters, options['_run_as']) } }
        options['_catch_errors'] ? Plan.catching(&run) : run.call
      end

      define('fail_plan', 'Error $error',
             'String[1] $message, Optional[String[1]] $kind?, Optional[Hash[String[1], Any]] $details?, Optional[String[1]] $issue_code?') do |*given|
        message, kind, details, code = given.first.is_a?(String) ? given : %i[msg kind details issue_code].map { |key| given.first.send(key) }
        raise Bolt::PlanFailure.new(message, kind || 'bolt/plan-failure', details, code)
      end

      define('catch_errors', 'Array[String[1]] $kinds?, Callable[0, 0] $block') { |kinds = nil, &block| Plan.catching(kinds, &block) }

      define('parallelize', 'Array $items, Callable[1, 1] $block') do |items, &block|
        branches = Plan.scheduler.fork(block, items.map { |item| [item] })
        Plan.scheduler.join(branches)
        Plan.gather(branches, false)
      end

      define('background', "#{OPTIONS}, Callable[0, 0] $block", "String[1] $name, #{OPTIONS}, Callable[0, 0] $block") do |*given, &block|
        branch = Plan.scheduler.fork(block, [[]], given.grep(String).first).first
        [Plan.branch.setting.futures, Plan.background].each { |list| list << branch }
        Future.new(branch)
      end

      futures = 'Variant[Future, Array[Future]] $futures'
      seconds = 'Variant[Integer[0], Float[0.0]] $seconds'
      define('wait', OPTIONS, "#{seconds}, #{OPTIONS}", "#{futures}, #{OPTIONS}", "#{futures}, #{seconds}, #{OPTIONS}") do |*given|
        named = given.find { |argument| argument.is_a?(Array) || argument.is_a?(Future) }
        branches = named ? [named].flatten.map(&:branch) : Plan.branch.setting.futures.dup
        if branches.include?(Plan.branch)
          raise Bolt::Error.new('A block in the background would wait for itself. Give wait the futures to wait for.', 'bolt/infinite-wait')
        end

        Plan.scheduler.join(branches, given.grep(Numeric).first)
        Plan.gather(branches, given.grep(Hash).first&.fetch('_catch_errors', false))
      end
    end
  end
end
