module Rivet
  module Plan
    # Carries a plan's values through JSON, and back as they were. What is not plain data becomes
    # {TAG => [kind, ...]}. A map that has that key itself is tagged too, so data is never taken
    # for an object. Targets go by name and stored results by reference. The form is stored.
    class Codec
      TAG = '__rivet'

      class Unencodable < StandardError; end

      # The block, if given, supplies a stand-in for what cannot be carried.
      def self.encode(value, &stand_in)
        new(&stand_in).encode(value)
      end

      def self.decode(data)
        new.decode(data)
      end

      def initialize(&stand_in)
        @stand_in = stand_in
        @parts = {}
      end

      def encode(value)
        case value
        when nil, true, false, Integer then value
        when String then text?(value) ? value : tagged('bytes', [value].pack('m0'), value.encoding.name)
        when Float then value.finite? ? value : tagged('float', value.to_s)
        when Array then value.map { |item| encode(item) }
        when Hash then encode_map(value)
        when Symbol then tagged('symbol', value.to_s)
        else encode_object(value)
        end
      end

      def decode(data)
        case data
        when Array then data.map { |item| decode(item) }
        when Hash then data.key?(TAG) ? revive(*data[TAG]) : data.transform_values { |item| decode(item) }
        else data
        end
      end

      private

      def tagged(*fields)
        { TAG => fields }
      end

      def text?(value)
        value.encoding == Encoding::UTF_8 ? value.valid_encoding? : value.ascii_only?
      end

      def encode_map(map)
        return map.transform_values { |item| encode(item) } if map.each_key.all? { |key| key.is_a?(String) && key != TAG && text?(key) }

        tagged('map', encode(map.to_a))
      end

      def encode_object(value)
        case value
        when Bolt::Target then tagged('target', value.name)
        when Bolt::Result then encode_result(value)
        when Bolt::ResultSet then tagged('result_set', encode(value.results))
        when Bolt::ContainerResult then tagged('container', encode([value.value, value.object]))
        when Puppet::DataTypes::Error then tagged('error', encode([value.msg, value.kind, value.details, value.issue_code]))
        when Puppet::Pops::Types::PSensitiveType::Sensitive then tagged('sensitive', encode(value.unwrap))
        else encode_other(value)
        end
      end

      def encode_result(result)
        apply = result.is_a?(Bolt::ApplyResult)
        part = result.part
        return tagged('result', apply, result.target.name, encode([result.action, result.object, result.value])) unless part

        tagged('stored', apply, result.target.name, result.ok, [part.run, part.file, part.line], result.position, part.steps[result.position])
      end

      def encode_other(value)
        return tagged('deferred', value.name, encode(value.arguments)) if deferred?(value)
        return tagged('puppet', Puppet::Pops::Serialization::ToDataConverter.convert(value, rich_data: true)) if leaf?(value)
        raise Unencodable, value.class.name unless @stand_in

        encode(@stand_in.call(value))
      end

      def deferred?(value)
        value.is_a?(Puppet::Pops::Types::PuppetObject) && !value.is_a?(Puppet::Pops::Types::PAnyType) && value._pcore_type.name == 'Deferred'
      end

      def leaf?(value)
        [Regexp, URI, Puppet::Pops::Time::TimeData, Puppet::Pops::Types::PBinaryType::Binary, Puppet::Pops::Types::PAnyType,
         SemanticPuppet::Version, SemanticPuppet::VersionRange].any? { |kind| value.is_a?(kind) }
      end

      def revive(kind, *fields)
        first, second = fields
        case kind
        when 'bytes' then first.unpack1('m0').force_encoding(second)
        when 'float' then { 'Infinity' => Float::INFINITY, '-Infinity' => -Float::INFINITY }.fetch(first, Float::NAN)
        when 'symbol' then first.to_sym
        when 'map' then decode(first).to_h
        when 'target' then Bolt::Target.new(first)
        when 'result', 'stored' then send("revive_#{kind}", first ? Bolt::ApplyResult : Bolt::Result, Bolt::Target.new(second), *fields.drop(2))
        when 'result_set' then Bolt::ResultSet.new(decode(first))
        when 'container' then Bolt::ContainerResult.new(*decode(first))
        when 'error' then Puppet::DataTypes::Error.new(*decode(first))
        when 'sensitive' then Plain.sensitive(decode(first))
        when 'deferred' then Puppet::Pops::Types::TypeFactory.deferred.create(first, decode(second))
        when 'puppet' then Puppet::Pops::Serialization::FromDataConverter.convert(first)
        else raise Fatal, "This version of Rivet cannot read a value of the kind #{kind}. Upgrade this worker."
        end
      end

      def revive_result(type, target, content)
        action, object, value = decode(content)
        type.new(target, action: action, object: object, value: value)
      end

      # Results of one call share their part, so that their values still load in batches.
      def revive_stored(type, target, succeeded, call, position, step)
        part = @parts[call.first] ||= Part.new(*call, [])
        part.steps[position] = step
        type.stored(target, succeeded, part, position)
      end
    end
  end
end
