module Rivet
  module Plan
    module Yaml
      # The resources of a step. They are applied by an apply block that declares each on its own
      # line of the YAML file. Their values reach it as a variable, and never as code.
      class Resources
        VARIABLE = 'rivet_resources'

        # The type, title and parameters of each.
        attr_reader :declared

        # Yields a problem and its line if one is malformed.
        def initialize(document, list, step_line)
          @file = document.file
          @step_line = step_line
          @lines = list.each_index.map { |index| document.line(list, index) }
          @declared = list.each_with_index.map do |fields, index|
            read(fields) { |problem| yield "resource #{index + 1} #{problem}", @lines[index] }
          end
        end

        def apply(scope, targets, options, values)
          parser = Puppet::Pops::Parser::EvaluatingParser.new
          @program ||= parser.parse_string(source, @file)
          scope.with_local_scope(VARIABLE => values) do
            Puppet::Pops::PuppetStack.stack(@file, @step_line, Apply, :evaluate, [@program.body, [targets, options], scope])
          end
        end

        private

        def read(fields)
          yield 'must be a map, such as {package: nginx}' unless fields.is_a?(Hash)
          type, title = fields['type'] || fields['title'] ? fields.values_at('type', 'title') : short_form(fields) { |problem| yield problem }
          yield 'has no type' unless type
          yield 'has no title' unless title
          parameters = fields['parameters'] || {}
          yield "has 'parameters' that are not a map" unless parameters.is_a?(Hash) || parameters.is_a?(Expression)
          [type, title, parameters]
        end

        def short_form(fields)
          types = fields.keys - ['parameters']
          yield "could be of the types #{Yaml.quote(types)}. Put its attributes under 'parameters'" if types.size > 1
          [types.first, fields[types.first]]
        end

        def source
          declarations = [@step_line, *@lines].each_cons(2).with_index.map do |(before, line), index|
            own = "$#{VARIABLE}[#{index}]"
            "#{"\n" * (line - before)}Resource[#{own}[0]] { #{own}[1]: * => #{own}[2] }"
          end
          "#{"\n" * (@step_line - 1)}apply([]) { #{declarations.empty? ? 'undef' : declarations.join(' -> ')} }"
        end
      end
    end
  end
end
