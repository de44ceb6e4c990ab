module Rivet
  module Plan
    # What the built-in plans cannot say in Puppet. In a module, each would be recorded as an effect.
    module Functions
      define('rivet::reboot', "#{TARGETS}, Optional[String] $message, Integer[0] $delay, Integer[0] $timeout") do |targets, message, delay, timeout|
        Action.new('reboot', targets, [{ '_catch_errors' => true }]).run(nil, 'message' => message, 'delay' => delay, 'timeout' => timeout)
      end

      define('rivet::run_one', "Hash $choices, #{TARGETS}, Hash $options") do |choices, targets, options|
        given = choices.compact
        raise Bolt::ValidationError, "Give exactly one of #{choices.keys.join(', ')}." unless given.size == 1

        call_function("run_#{given.keys.first}", given.values.first, targets, options)
      end

      # External facts are a map in JSON or YAML, or else lines of NAME=VALUE.
      define('rivet::parse_facts', 'String $text') do |text|
        lines = text.delete_prefix("\uFEFF").lines(chomp: true).grep_v(/\A\s*(#|\z)/)
        pairs = lines.map { |line| line.match(/\A([\w.-]+)=(.*)\z/)&.captures }
        next pairs.to_h if pairs.all?

        require 'yaml'
        begin
          facts = YAML.safe_load(text.delete_prefix("\uFEFF"), aliases: true)
        rescue Psych::Exception
          facts = nil
        end
        facts.is_a?(Hash) ? facts : pairs.compact.to_h
      end
    end
  end
end
