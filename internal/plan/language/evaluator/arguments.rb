module Rivet
  module Plan
    # Gives the arguments of a run the types of its plan's parameters.
    class Arguments
      def initialize(plan)
        @name = plan.closure_name
        @struct = plan.params_struct
        @types = @struct.elements.map { |element| [element.name, element.value_type] }.to_h
      end

      # Params are JSON, pairs are the text of k=v arguments, and targets is nil or one string.
      def bind(params, pairs, targets)
        bound = params.map { |name, value| [name, sensitive?(name, value) ? Plain.sensitive(value) : value] }.to_h
        pairs.each { |name, text| bound[name] = read(name, text) }
        # A query or a filter may have matched nothing, and an empty string is no TargetSpec.
        targets ? bound.merge(with_targets(bound, targets.empty? ? [] : targets)) : bound
      end

      # Refuses what would fail every time, or have each batch act on the same targets.
      def check(given, rolled:)
        @rolled = rolled
        bound = bind(*given)
        Puppet::Pops::Types::TypeMismatchDescriber.validate_parameters(@name, @struct, bound) unless bound.value?(nil)
        nil
      end

      private

      def sensitive?(name, value)
        type = @types[name]
        return false if type.nil? || value.nil?

        type.is_a?(Puppet::Pops::Types::PSensitiveType) || (!type.instance?(value) && type.instance?(Plain.sensitive(value)))
      end

      def read(name, text)
        return Plain.sensitive(text) if sensitive?(name, text)

        parsed = JSON.parse(text, max_nesting: false)
        @types[name]&.instance?(parsed) ? parsed : text
      rescue JSON::ParserError
        text
      end

      def with_targets(bound, targets)
        if (twice = (bound.keys & %w[targets nodes]).first)
          raise Bolt::Error.new("The targets are given both with --targets and as the parameter '#{twice}'. Use only one.", 'bolt/cli-error')
        end

        declared = %w[nodes targets] & @types.keys
        return { declared.first => targets } if declared == ['nodes'] || (declared == ['targets'] && @types['targets'].to_s.include?('TargetSpec'))

        reason = declared.size == 2 ? 'has both $nodes and $targets' : 'has no parameter TargetSpec $targets'
        if @rolled
          raise Bolt::Error.new("The plan #{@name} cannot be run in batches, because it #{reason}. " \
                                'Leave out --canary, --batch-size and --max-failures.', 'bolt/cli-error')
        end

        Plan.say('warn', "--targets is not used, because the plan #{@name} #{reason}.")
        {}
      end
    end
  end
end
