module Rivet
  module Plan
    module Yaml
      # A plan's file as maps, lists, scalars and expressions. It knows the line of each.
      class Document
        MAX_DEPTH = 100

        attr_reader :file, :root

        def initialize(file)
          require 'psych'
          @file = file
          @lines = {}.compare_by_identity
          @scanner = Psych::ScalarScanner.new(Psych::ClassLoader::Restricted.new([], []))
          tree = Psych.parse(Source.read(file))
          @root = convert(tree.root, 0) if tree
          Source.refuse("A YAML plan is a map with the key 'steps', and this file holds no map.", file, 1) unless root.is_a?(Hash)
        rescue Psych::SyntaxError => e
          Source.refuse("The plan is not valid YAML: #{[e.problem, e.context].compact.join(' ')}.", file, e.line)
        end

        # The line of a map's key or a list's index, or else of the collection itself.
        def line(collection, key = nil)
          own, members = @lines[collection]
          members&.fetch(key, own)
        end

        def refuse(message, line)
          Source.refuse(message, file, line, 'bolt/invalid-plan')
        end

        private

        def convert(node, depth)
          Source.refuse("The plan nests more than the limit of #{MAX_DEPTH} deep.", file, line_of(node)) if depth > MAX_DEPTH
          case node
          when Psych::Nodes::Scalar then scalar(node)
          when Psych::Nodes::Sequence then place(members(node, depth), node, node.children.each_index.zip(node.children))
          when Psych::Nodes::Mapping then map(node, depth)
          else Source.refuse("A plan cannot use the YAML alias *#{node.anchor}. Name the value in an eval step instead.", file, line_of(node))
          end
        end

        def members(node, depth)
          node.children.map { |child| convert(child, depth + 1) }
        end

        def map(node, depth)
          pairs = members(node, depth).each_slice(2).map { |key, value| [Yaml.literal(key), value] }
          place(pairs.to_h, node, pairs.map(&:first).zip(node.children.each_slice(2).map(&:first)))
        end

        def place(collection, node, children)
          @lines[collection] = [line_of(node), children.to_h.transform_values { |child| line_of(child) }]
          collection
        end

        def scalar(node)
          text = node.value
          case node.style
          when Psych::Nodes::Scalar::SINGLE_QUOTED then text
          when Psych::Nodes::Scalar::DOUBLE_QUOTED then text.include?('$') ? Expression.new(text, :quoted, file, line_of(node)) : text
          when Psych::Nodes::Scalar::LITERAL then Expression.new(text, :block, file, line_of(node) + 1)
          when Psych::Nodes::Scalar::FOLDED then typed(text)
          else text.start_with?('$') ? Expression.new(text, :plain, file, line_of(node)) : typed(text)
          end
        end

        # What looks like a date or a Ruby symbol stays text.
        def typed(text)
          @scanner.tokenize(text)
        rescue Psych::DisallowedClass, ArgumentError
          text
        end

        def line_of(node)
          node.start_line + 1
        end
      end
    end
  end
end
