module Rivet
  module Plan
    # Without its call's line, a result is the same to a retry after an edit that moves the call.
    class PlacelessCodec < Codec
      private

      def encode_result(result)
        part = result.part
        super(part ? result.class.stored(result.target, result.ok, Part.new(part.run, nil, nil, part.steps), result.position) : result)
      end
    end

    # Carries the variables around an apply block to the compiler. The block may never name most of
    # them, so one that cannot be carried is no error.
    class ScopeCodec < PlacelessCodec
      # Returns the scope, and the names of the targets in it, whose state must go beside it.
      def pack(variables)
        @targets = {}
        encoded = encode(variables)
        resources = encode(@targets.keys.flat_map { |name| Resources.of(name).values })
        [{ 'variables' => encoded, 'resources' => resources }, @targets.keys]
      end

      # Returns the variables.
      def unpack(scope)
        decode(scope['resources']).each { |instance| Resources.note(instance) }
        decode(scope['variables'])
      end

      private

      def encode_object(value)
        @targets[value.name] = true if value.is_a?(Bolt::Target)
        value.is_a?(Bolt::ResourceInstance) ? tagged('resource', encode(value.to_h)) : super
      end

      def encode_result(result)
        @targets[result.target.name] = true
        super
      end

      def encode_other(value)
        value.is_a?(Future) ? value.to_s : super
      rescue Unencodable
        nil
      end

      # An instance of a module's own data type goes as Puppet would put it in a catalog.
      def leaf?(value)
        super || value.is_a?(Puppet::Pops::Types::PuppetObject)
      end

      def revive(kind, *fields)
        kind == 'resource' ? Bolt::ResourceInstance.new(decode(fields.first)) : super
      end
    end
  end
end
