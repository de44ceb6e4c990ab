module Rivet
  module Plan
    # One lookup with no plan around it, for `lookup --plan-hierarchy`.
    module Lookup
      class << self
        def serve(link)
          Plan.scheduler = Scheduler.new(link) # It has no branch, so nothing is recorded.
          logs = Runtime.collect_logs
          answer = find(*link.ask('lookup').values_at('key', 'vars'))
          link.tell('found', answer.merge('logs' => logs.map { |log| { 'level' => log.level, 'message' => Text.clean(log.to_s) } }))
        end

        private

        # The variables are at the top, so that %{::name} finds them too.
        def find(key, vars)
          scope = Puppet.lookup(:global_scope)
          vars&.each { |name, value| scope.effective_symtable(false)[name] = value }
          { 'value' => Plain.shown(scope.call_function('lookup', [key])) }
        rescue StandardError, ScriptError, SystemStackError => e
          { 'error' => Outcome.of_error(e)['error'] }
        end
      end
    end
  end
end
