module Rivet
  module Plan
    # Questions to whoever runs the plan. The other branches go on meanwhile.
    module Prompt
      # Returns the answer as text. The fields are those of record.Question in Go.
      def self.answer(function, text, fields)
        Recording.escape
        id = Plan.branch.next_id
        request = Plan.site.merge('id' => id, 'function' => function, 'loose' => Plan.branch.reruns.positive?,
                                  'question' => fields.merge('text' => Text.clean(text)))
        Plan.link.ask('prompt', request) || Plan.scheduler.await(id)['said']
      end

      def self.label(value)
        shown = Plain.shown(value)
        shown.is_a?(String) ? Text.clean(shown) : JSON.generate(shown, max_nesting: false)
      end
    end

    module Functions
      define('prompt', "String $question, #{OPTIONS}") do |question, options = {}|
        default = options['default']
        raise Bolt::ValidationError, "The option 'default' of prompt must be text." unless default.nil? || default.is_a?(String)

        answer = Prompt.answer('prompt', question, 'default' => default, 'sensitive' => options['sensitive'] ? true : false)
        options['sensitive'] ? Plain.sensitive(answer) : answer
      end

      define('prompt::menu', "String $question, Variant[Array[Any, 1], Hash[String[1], Any, 1]] $menu, #{OPTIONS}") do |question, menu, options = {}|
        menu = menu.each_with_index.map { |value, i| [(i + 1).to_s, value] }.to_h if menu.is_a?(Array)
        if options.key?('default') && !menu.value?(options['default'])
          raise Bolt::ValidationError, "The option 'default' of prompt::menu must be one of the menu's values."
        end

        menu[Prompt.answer('prompt::menu', question, 'choices' => menu.keys, 'labels' => menu.values.map { |value| Prompt.label(value) },
                                                     'default' => (menu.key(options['default']) if options.key?('default')))]
      end
    end
  end
end
