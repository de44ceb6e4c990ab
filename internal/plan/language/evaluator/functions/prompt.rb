module Rivet
  module Plan
    # Questions to whoever runs the plan.
    module Prompt
      # The answer to a question, as text. Nobody is asked, so it is the default.
      def self.answer(question, default)
        return default unless default.nil?

        raise Bolt::Error.new("There is no terminal on which to ask '#{question}'. Give the prompt a default, or make it a parameter.",
                              'bolt/no-tty-error')
      end
    end

    module Functions
      define('prompt', "String $question, #{OPTIONS}") do |question, options = {}|
        default = options['default']
        raise Bolt::ValidationError, "The option 'default' of prompt must be text." unless default.nil? || default.is_a?(String)

        answer = Prompt.answer(question, default)
        options['sensitive'] ? Plain.sensitive(answer) : answer
      end

      define('prompt::menu', "String $question, Variant[Array[Any, 1], Hash[String[1], Any, 1]] $menu, #{OPTIONS}") do |question, menu, options = {}|
        menu = menu.each_with_index.map { |value, i| [(i + 1).to_s, value] }.to_h if menu.is_a?(Array)
        if options.key?('default') && !menu.value?(options['default'])
          raise Bolt::ValidationError, "The option 'default' of prompt::menu must be one of the menu's values."
        end

        menu[Prompt.answer(question, options.key?('default') ? menu.key(options['default']) : nil)]
      end
    end
  end
end
