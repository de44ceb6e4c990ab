module Rivet
  module Tuning
    # Each time a fact asks for another, Facter compiles a pattern for every pair of a blocked name
    # and a known fact. Handing it only the facts that could match gives the same lists.
    module Blocklist
      def self.install
        return unless Tuning.facter? && defined?(::Facter::FactLoader)

        loader = ::Facter::FactLoader
        return unless loader.private_method_defined?(:construct_reject_lists)

        loader.prepend(self) if loader.instance_method(:construct_reject_lists).arity == 2
      end

      private

      def construct_reject_lists(blocked, facts)
        candidate = Regexp.union(blocked.map { |name| Regexp.new(name.to_s) })
        super(blocked, facts.select { |fact| candidate.match?(fact.name) })
      end
    end
  end
end
