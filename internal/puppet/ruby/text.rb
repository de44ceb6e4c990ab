module Rivet
  # Makes values fit for JSON and errors fit for people.
  module Text
    MAX_SENTENCE = 8000

    class << self
      # Yields each time it has to alter something that JSON cannot carry.
      def clean(value, &altered)
        case value
        when Hash then value.each_with_object({}) { |(k, v), map| map[clean(k, &altered)] = clean(v, &altered) }
        when Array then value.map { |item| clean(item, &altered) }
        when String then utf8(value, &altered)
        when Float then number(value, &altered)
        else value
        end
      end

      def sentence(error)
        message = case error
                  when SystemExit then "Puppet was stopped by a call to exit with status #{error.status}"
                  when SignalException then "Puppet was stopped by the signal #{Signal.signame(error.signo)}"
                  else utf8(error.message)
                  end
        message = message.lines.reject { |line| line =~ /^\s*(from )?\S+\.rb:\d+:in / }.join.strip
        "#{message[0, MAX_SENTENCE]}#{manifest_location(error, message)}#{plugin_location(error)}"
      end

      private

      def utf8(text)
        text = case text.encoding
               when Encoding::UTF_8 then text
               when Encoding::BINARY, Encoding::US_ASCII then text.dup.force_encoding('UTF-8')
               else text.encode('UTF-8', invalid: :replace, undef: :replace)
               end
        return text if text.valid_encoding?

        yield if block_given?
        text.scrub
      end

      def number(value)
        return value if value.finite?

        yield if block_given?
        value.to_s
      end

      # Some errors, such as a failed lookup, know their place in a manifest but do not say it.
      def manifest_location(error, message)
        return if message.include?('line: ') || !error.respond_to?(:puppetstack)

        file, line = Array(error.puppetstack).first
        " (#{"file: #{file}, " unless ['', 'unknown'].include?(file.to_s)}line: #{line})" if line
      end

      # The one line of a backtrace that helps: the innermost in the user's own modules.
      def plugin_location(error)
        return if error.is_a?(Failure)

        place = Array(error.backtrace).map { |line| utf8(line)[%r{\.modules\.d/(.+?:\d+)}, 1] }.compact.first
        " (#{place})" if place
      end
    end
  end
end
