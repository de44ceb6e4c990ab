module Rivet
  module Plan
    # Turns a plan's values into what JSON can hold, one way. Codec is for those that must come back.
    module Plain
      REDACTED = 'Sensitive [value redacted]'

      class << self
        # A value as output shows it.
        def shown(value)
          convert(value) { REDACTED }
        end

        # The same with its secrets in the clear, for a target or a connection.
        def revealed(value)
          convert(value) { |secret| revealed(secret.unwrap) }
        end

        def sensitive?(value)
          value.is_a?(Puppet::Pops::Types::PSensitiveType::Sensitive)
        end

        def sensitive(value)
          Puppet::Pops::Types::PSensitiveType::Sensitive.new(value)
        end

        def error_fields(error)
          { 'kind' => error.kind, 'msg' => error.msg, 'details' => error.details, 'issue_code' => error.issue_code }.compact
        end

        # The first thing in a value that is neither plain data nor a Sensitive that holds some.
        # It comes in a list, as it may be a key that is nil.
        def foreign(value, found = [])
          case value
          when nil, true, false, Integer, String then nil
          when Float then found << value unless value.finite?
          when Array then value.each { |item| foreign(item, found) }
          when Hash then value.each { |key, item| key.is_a?(String) ? foreign(item, found) : found << key }
          else sensitive?(value) ? foreign(value.unwrap, found) : found << value
          end
          found.first(1)
        end

        def secret?(value)
          convert(value) { return true }
          false
        end

        private

        def convert(value, &secret)
          case value
          when nil, true, false, Integer then value
          when String, Float then Text.clean(value)
          when Array then value.map { |item| convert(item, &secret) }
          when Hash then value.each_with_object({}) { |(key, item), map| map[Text.clean(key.to_s)] = convert(item, &secret) }
          when Bolt::Result, Bolt::ResultSet, Bolt::ContainerResult then value.to_data
          when Puppet::DataTypes::Error then convert(error_fields(value), &secret)
          when Bolt::ResourceInstance then convert(value.to_h, &secret)
          when Regexp then "/#{value.source}/"
          else sensitive?(value) ? yield(value) : Text.clean(value.to_s)
          end
        end
      end
    end
  end
end
