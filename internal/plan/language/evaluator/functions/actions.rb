module Rivet
  module Plan
    module Functions
      # The signatures of an action that may be given a description.
      def self.described(first, last = nil)
        ["#{first}, #{TARGETS}, #{OPTIONS}#{last}", "#{first}, #{TARGETS}, Optional[String] $description, #{OPTIONS}#{last}"]
      end

      define('run_command', *described('String[1] $command')) do |command, targets, *rest|
        action = Action.new('run_command', targets, rest)
        action.run(command, 'env' => action.env_vars)
      end

      define('run_script', *described('String[1] $script')) do |script, targets, *rest|
        action = Action.new('run_script', targets, rest)
        words = action.option('arguments', Array, 'a list') || []
        if action.option('pwsh_params', Hash, 'a map') && action.options['arguments']
          raise Bolt::ValidationError, "Give run_script either 'arguments' or 'pwsh_params'."
        end

        action.run(script, 'env' => action.env_vars, 'words' => words.map { |word| Action.word(word) })
      end

      define('run_task', *described('String[1] $task')) do |task, targets, *rest|
        action = Action.new('run_task', targets, rest)
        action.run(task, Action.task_parameters(action.options).merge('noop' => action.options['_noop'] == true))
      end

      define('run_task_with', *described('String[1] $task', ', Callable[1, 1] $block')) do |task, targets, *rest, &block|
        action = Action.new('run_task_with', targets, rest)
        next action.conclude([], task) if action.targets.empty?

        check = { 'task' => task, 'noop' => action.options['_noop'] == true }
        Plan.link.ask('check_task', check.merge('each' => []))
        each = action.targets.map do |target|
          given = block.call(target)
          begin
            raise ArgumentError, 'The block must return a map of parameters.' unless given.is_a?(Hash) && given.keys.all?(String)

            Action.task_parameters(given)
          rescue ArgumentError => e
            { 'problem' => e.message }
          end
        end
        problems = Plan.link.ask('check_task', check.merge('each' => each))
        good, bad = action.targets.zip(each, problems).partition { |*, problem| problem.nil? }
        results = action.perform(task, { 'each' => good.map { |_, given| given }, 'noop' => check['noop'] }, good.map(&:first))
        refused = bad.map { |target, _, problem| Bolt::Result.new(target, error: problem, action: 'task', object: task) }
        action.conclude(results + refused, task, 'run_task')
      end

      define('upload_file', *described('String[1] $source, String[1] $destination')) do |source, destination, targets, *rest|
        Action.new('upload_file', targets, rest).run(source, 'destination' => destination)
      end

      define('write_file', "Variant[String, Sensitive[String]] $content, String[1] $destination, #{TARGETS}, #{OPTIONS}") do |content, destination, targets, *rest|
        action = Action.new('write_file', targets, rest)
        bytes = [Plain.sensitive?(content) ? content.unwrap : content].pack('m0')
        action.conclude(action.perform(destination, { 'destination' => destination, 'content' => bytes }), destination, 'upload_file')
      end

      define('download_file', *described('String[1] $source, String $destination')) do |source, destination, targets, *rest|
        Action.new('download_file', targets, rest).run(source, 'destination' => destination.strip)
      end

      define('wait_until_available', "#{TARGETS}, #{OPTIONS}") do |targets, options = {}|
        description = options['description']&.to_s
        action = Action.new('wait_until_available', targets, [description, options])
        action.run(description, 'wait_time' => (action.option('wait_time', Numeric, 'a number') || 120).to_f,
                                'retry_interval' => (action.option('retry_interval', Numeric, 'a number') || 1).to_f)
      end
    end
  end
end
