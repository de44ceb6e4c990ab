module Rivet
  module Plan
    module Yaml
      EVALUATION_ERROR = 'bolt/evaluation-error'

      # A scalar that is Puppet code. Its style is :plain, :quoted or :block.
      class Expression
        # An interpolation, which is code already, or a character that a Puppet string must escape.
        SPECIAL = /\$(?<braced>\{(?>[^{}'"]|'(?>\\.|[^'\\])*'|"(?>\\.|[^"\\])*"|\g<braced>)*\})|["\\\n]/m.freeze
        ESCAPES = { '"' => '\"', '\\' => '\\\\', "\n" => '\n' }.freeze

        attr_reader :text, :style, :line

        def initialize(text, style, file, line)
          @text = text
          @style = style
          @file = file
          @line = line
        end

        # Yields the line and the reason if it is not Puppet.
        def parse
          code = style == :quoted ? %("#{text.gsub(SPECIAL) { |found| ESCAPES.fetch(found, found) }}") : text
          # The blank lines give errors and calls their line in the YAML file.
          @program = Puppet::Pops::Parser::EvaluatingParser.new.parse_string("#{"\n" * (line - 1)}#{code}\n", @file)
        rescue Puppet::ParseError => e
          yield line_of(e), Outcome.brief(e)['msg']
        end

        def evaluate(scope)
          scope.with_local_scope({}) { Puppet::Pops::Parser::EvaluatingParser.new.evaluate(scope, @program) }
        rescue StandardError => e
          brief = Outcome.brief(e)
          raise if brief['kind'] == LIMIT_ERROR

          details = Plan.catchable(e)&.details
          results = details.is_a?(Hash) ? details.slice('result_set') : {}
          raise Bolt::PlanFailure.new(brief['msg'], EVALUATION_ERROR, results.merge('file' => @file, 'line' => line_of(e)))
        end

        private

        def line_of(error)
          here = style == :block && error.is_a?(Puppet::ExternalFileError) && error.file == @file
          here && error.line ? error.line : line
        end
      end

      # Returns a copy of a value with each expression replaced by what the block makes of it.
      def self.replace(value, &block)
        case value
        when Expression then yield value
        when Array then value.map { |item| replace(item, &block) }
        when Hash then value.transform_values { |item| replace(item, &block) }
        else value
        end
      end

      def self.literal(value)
        replace(value, &:text)
      end

      def self.evaluate(value, scope)
        replace(value) { |expression| expression.evaluate(scope) }
      end
    end
  end
end
