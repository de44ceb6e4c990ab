module Rivet
  module Tuning
    # To find one fact, Facter compiles a pattern for every fact that it knows. Only those that have
    # the query's first word in their name, or a wildcard, can match.
    module Query
      def self.install
        return unless Tuning.facter? && defined?(::Facter::QueryParser) && ::Facter::QueryParser.respond_to?(:search_for_facts)

        ::Facter::QueryParser.singleton_class.prepend(self) if ::Facter::QueryParser.method(:search_for_facts).arity == 2
      end

      def search_for_facts(query, known)
        word = query.to_s[/\A(\w+)(\.\w+)*\z/, 1]
        return super unless word && known.is_a?(Array)

        super(query, known.select { |fact| fact.name.include?(word) || fact.name.include?('.*') })
      end
    end
  end
end
