module Rivet
  module Plan
    # What `plan show` and `doctor` learn of a plan, as Description has it in Go. Nothing is evaluated.
    module Description
      class << self
        def serve(link)
          link.ask('names').each { |name| link.tell('description', of(name)) }
        end

        private

        def of(name)
          model = Plans.find(name).model
          Plain.shown(model.is_a?(Yaml::Definition) ? of_yaml(model) : of_puppet(model))
        rescue StandardError, SystemStackError => e
          { 'error' => Outcome.of_error(e)['error'] }
        end

        def of_yaml(plan)
          parameters = plan.parameters.map { |own| parameter(own.name, own.type_text, own.value, own.description) }
          { 'docstring' => plan.description, 'private' => plan.private?, 'parameters' => parameters }
        end

        def of_puppet(plan)
          comment = Comment.new(plan.locator.string.lines.first(plan.line - 1))
          parameters = plan.parameters.zip(Signature.new(plan).parts).map do |own, (type, default)|
            documented_type, text = comment.parameter(own.name)
            parameter(own.name, type || documented_type, default, text)
          end
          { 'summary' => comment.tag('summary'), 'docstring' => comment.text, 'parameters' => parameters,
            'private' => comment.tag('api') == 'private' || comment.tag('private')&.downcase == 'true' }
        end

        def parameter(name, type, default, description)
          { 'name' => name, 'type' => type || 'Any', 'sensitive' => /\ASensitive\b(?!:)/.match?(type),
            'default_value' => default, 'description' => description }.compact
        end
      end

      # The comment just above a plan, in the form of Puppet Strings: text, and @tags that go on
      # over indented lines.
      class Comment
        TAG = /^@(\w+)(.*(?:\n+[ \t]+\S.*)*)\n?/.freeze
        PARAMETER = /\A(?:(?<type>\[(?>[^\[\]]|\g<type>)*\])\s*)?\$?(?<name>\w+):?\s*(?<text>.*)/m.freeze

        attr_reader :text

        def initialize(lines_above)
          whole = lines_above.reverse.take_while { |line| line.match?(/\A\s*#/) }.reverse.map { |line| line.sub(/\A\s*#+ ?/, '') }.join
          whole = unindent(whole.gsub(/[ \t]+$/, ''))
          @tags = whole.scan(TAG).map { |name, body| [name, body.sub(/\n.*/m) { |rest| unindent(rest) }.strip] }
          @text = whole.gsub(TAG, '').strip
        end

        def tag(name)
          @tags.assoc(name)&.last
        end

        # Returns its type, if the comment gives one, and its description.
        def parameter(name)
          found = @tags.select { |tag, _| tag == 'param' }.map { |_, body| PARAMETER.match(body) }.find { |match| match && match[:name] == name }
          [found[:type]&.slice(1..-2), found[:text]] if found
        end

        private

        def unindent(text)
          text.gsub(/^[ \t]{#{text.scan(/^[ \t]*(?=\S)/).map(&:size).min || 0}}/, '')
        end
      end

      # Finds parameters' types and defaults as they are written. Puppet's tree knows where a
      # parameter's name is, but not where an expression ends, so this goes by tokens.
      class Signature
        OPENING = %i[LPAREN WSLPAREN LBRACK LISTSTART LBRACE SELBRACE].freeze
        CLOSING = %i[RPAREN RBRACK RBRACE].freeze

        def initialize(plan)
          @plan = plan
          @source = plan.locator.string
        end

        # The type and the default of each parameter. Either may be nil.
        def parts
          return [] if @plan.parameters.empty?

          tokens = list
          names = @plan.parameters.map { |own| tokens.index { |kind, _, from| kind == :VARIABLE && from >= own.offset } }
          # Other commas may be a lambda's.
          ends = names.drop(1).map { |name| tokens.first(name).rindex { |kind, depth| kind == :COMMA && depth == 1 } }
          ends << (tokens.last.first == :COMMA ? tokens.size - 1 : tokens.size)
          [-1, *ends].each_cons(2).zip(names).map { |(before, after), name| [text(tokens[before + 1...name]), text(tokens[name + 2...after])] }
        end

        private

        # The kind, depth, start and end of each token between the plan's parentheses.
        def list
          lexer = Puppet::Pops::Parser::Lexer2.new
          lexer.lex_string(@source, @plan.file)
          depth = 0
          tokens = lexer.fullscan.select(&:first).map do |kind, token|
            depth += 1 if OPENING.include?(kind)
            depth -= 1 if CLOSING.include?(kind)
            [kind, depth, token.offset, token.offset + token.length]
          end
          tokens.drop_while { |_, level| level.zero? }.take_while { |_, level| level.positive? }.drop(1)
        end

        def text(tokens)
          @source.byteslice(tokens.first[2]...tokens.map(&:last).max) if tokens&.any?
        end
      end
    end
  end
end
