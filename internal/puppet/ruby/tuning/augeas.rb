module Rivet
  module Tuning
    # To read Augeas's version, Facter opens it with every lens compiled and every file parsed.
    # The version is there without either. Other users of Augeas are left alone.
    module Augeas
      def self.install
        return unless Tuning.facter? && defined?(::Facter::Resolvers::Augeas)

        resolver = ::Facter::Resolvers::Augeas.singleton_class
        resolver.prepend(self) if resolver.private_method_defined?(:read_augeas_from_gem)
      end

      private

      def read_augeas_from_gem
        require 'augeas'
        ::Augeas.open(nil, nil, ::Augeas::NO_MODL_AUTOLOAD) { |augeas| augeas.get('/augeas/version') }
      rescue StandardError, LoadError
        super
      end
    end
  end
end
