module Rivet
  module Tuning
    # Facter lists its facts in the order of Module#constants, which depends on how the code was
    # loaded. Left alone, the bytecode cache would reorder them between a first and a second run, and
    # a template that iterates over facts would report a change.
    module Order
      def self.install
        return unless Tuning.facter? && defined?(::Facter::ClassDiscoverer)

        ::Facter::ClassDiscoverer.prepend(self) if ::Facter::ClassDiscoverer.method_defined?(:discover_classes)
      end

      def discover_classes(*)
        super.sort_by(&:to_s)
      end
    end
  end
end
