module Rivet
  module Plan
    # How a plan ended, as record.PlanOutcome has it in Go. Its value is JSON in pieces, among which
    # stored results are only referred to, so returning a large ResultSet loads nothing.
    class Outcome
      WRAPPING = /\AEvaluation Error: (Error while evaluating an? [A-Za-z '=.-]+, )?/.freeze
      # Puppet spells out what an alias stands for, which for a Target takes a page.
      EXPANSION = /(?<name>Boltlib::\w+) = \w+(?<list>\[(?>[^\[\]]|\g<list>)*\])/.freeze

      # Marks an error with a place that people are shown, and that Bolt's details do not have.
      module Pointed
        attr_accessor :pointer
      end

      class << self
        def of_value(value)
          { 'value' => new.pieces(value), 'lists_results' => value.is_a?(Bolt::ResultSet) }
        end

        def of_error(error)
          details = Plan.catchable(error)&.details || {}
          details = place(error).merge(details.is_a?(Hash) ? details : { 'details' => details })
          pointer = [error, error.cause].grep(Pointed).first&.pointer
          { 'error' => brief(error).merge('details' => pointer || place(error)), 'details' => new.pieces(details),
            'lists_results' => details['result_set'].is_a?(Bolt::ResultSet) }
        end

        def point(error, file, line)
          error.extend(Pointed).pointer ||= { 'file' => file, 'line' => line }
          error
        end

        # An error without its details.
        def brief(error)
          if (known = Plan.catchable(error))
            return Plain.shown('kind' => known.kind || 'bolt/plan-failure', 'msg' => known.message, 'issue_code' => known.issue_code)
          end

          fatal = [error, error.cause].find { |candidate| candidate.is_a?(Fatal) }
          { 'kind' => fatal&.kind || PAL_ERROR, 'msg' => Text.clean(fatal&.message || message(error)) }
        end

        private

        def message(error)
          text = error.is_a?(Puppet::ParseErrorWithIssue) ? error.basic_message.sub(WRAPPING, '') : Text.sentence(error)
          Text.clean(text).gsub(EXPANSION, '\k<name>')
        end

        def place(error)
          return {} unless error.is_a?(Puppet::ExternalFileError)

          { 'file' => error.file, 'line' => error.line, 'column' => error.pos }.reject { |_, value| [nil, '', 'unknown'].include?(value) }
        end
      end

      def pieces(value)
        @pieces = []
        add(value)
        @pieces
      end

      private

      def add(value)
        case value
        when Bolt::Result then add_result(value)
        when Array, Bolt::ResultSet then enclose('[', value, ']') { |item| add(item) }
        when Puppet::DataTypes::Error then add(Plain.error_fields(value))
        when Hash then enclose('{', value, '}') { |(key, item)| add_pair(key, item) }
        else text(json(value))
        end
      end

      def add_pair(key, item)
        text("#{json(key.to_s)}:")
        add(item)
      end

      def enclose(opening, items, closing)
        text(opening)
        items.each_with_index do |item, i|
          text(',') if i.positive?
          yield item
        end
        text(closing)
      end

      def add_result(result)
        piece = { 'target' => result.target.name, 'status' => result.status }
        part = result.part
        return @pieces << piece.merge('text' => json(result)) unless part

        piece.merge!('file' => part.file, 'line' => part.line) unless result.ok
        @pieces << piece.merge('run' => part.run, 'position' => result.position, 'step' => part.steps[result.position])
      end

      def text(more)
        @pieces << { 'text' => +'' } if @pieces.empty? || @pieces.last.key?('target')
        @pieces.last['text'] << more
      end

      def json(value)
        JSON.generate(Plain.shown(value), max_nesting: false)
      end
    end
  end
end
