module Rivet
  module Plan
    # One call of a function that acts on targets. Go makes it a part of the run.
    class Action
      attr_reader :targets, :options

      # What follows the targets is a description, options, both or neither.
      def initialize(function, spec, rest)
        @function = function
        @description = rest.find { |argument| argument.is_a?(String) }
        @options = rest.find { |argument| argument.is_a?(Hash) } || {}
        @targets = Plan.world.select(spec)
      end

      # The object is the command, script, task or file. The arguments are those of the function's
      # entry in actions.go.
      def run(object, arguments = {})
        conclude(perform(object, arguments), object)
      end

      # Returns the results, whatever they are.
      def perform(object, arguments, on = targets, type = Bolt::Result)
        return [] if on.empty?

        Recording.escape
        branch = Plan.branch
        call = request(branch, object, arguments, on)
        started = Retry.ask('call', call)
        answer = started['run'] ? Plan.scheduler.await(call['id']) : {}
        place = call['file']&.end_with?('.yaml') ? {} : call # in Bolt, the results of a YAML plan have none
        part = Part.new(started['run'], place['file'], place['line'], answer['steps'])
        earlier = Hash.new { |parts, run| parts[run] = Part.new(run, part.file, part.line, []) }
        position = -1
        on.zip(started['kept'] || []).map do |target, kept|
          kept ? Retry.result(type, target, kept, earlier) : result(type, target, answer, part, position += 1)
        end.compact
      end

      # Returns the results as a set, unless some have failed and the plan has not asked to see them.
      def conclude(results, object, function = @function)
        set = Bolt::ResultSet.new(results)
        return set if set.ok || catch_errors?

        failed = results.count { |result| !result.ok }
        what = [function, ("'#{@description || object}'" if @description || object)].compact.join(' ')
        raise Bolt::Error.new("The plan stopped: #{what} failed on #{failed} target#{'s' unless failed == 1}.", 'bolt/run-failure',
                              'action' => function, 'object' => object, 'result_set' => set)
      end

      def catch_errors?
        options['_catch_errors'] ? true : false
      end

      # Returns an option if it is of the class, and refuses any other that is not undef.
      def option(name, kind, described)
        value = options[name]
        raise Bolt::ValidationError, "The option '#{name}' of #{@function} must be #{described}." unless value.nil? || value.is_a?(kind)

        value
      end

      def env_vars
        (option('_env_vars', Hash, 'a map') || {}).map { |name, value| [name.to_s, Action.word(value)] }.to_h
      end

      # A value as a process receives it.
      def self.word(value)
        plain = Plain.revealed(value)
        plain.is_a?(Array) || plain.is_a?(Hash) ? JSON.generate(plain) : plain.to_s
      end

      # A task's parameters, less the call's options.
      def self.task_parameters(given)
        parameters = given.reject { |name, _| name.start_with?('_') }
        parameters.each do |name, value|
          found = Plain.foreign(value)
          next if found.empty?

          type = Puppet::Pops::Types::TypeCalculator.infer(found.first).simple_name
          raise ArgumentError, "The task parameter '#{name}' is not plain data: it holds a value or a key of the type #{type}."
        end
        { 'params' => Plain.revealed(parameters), 'sensitive' => parameters.keys.select { |name| Plain.secret?(parameters[name]) } }
      end

      private

      def request(branch, object, arguments, on)
        Plan.site.merge(
          'id' => branch.next_id, 'function' => @function, 'group' => branch.setting.group, 'targets' => on.map(&:name),
          'description' => Text.clean(@description), 'quiet' => branch.setting.quiet, 'loose' => branch.reruns.positive?,
          'object' => object, 'run_as' => option('_run_as', String, 'text') || branch.setting.run_as,
          'catch_errors' => catch_errors?, 'arguments' => arguments
        )
      end

      # A target that has no result takes the part's error. If there is none, it was left out.
      def result(type, target, answer, part, position)
        return type.stored(target, answer['statuses'][position] == 'success', part, position) unless answer['steps'][position].empty?

        type.new(target, error: answer['error']) if answer['error']
      end
    end
  end
end
