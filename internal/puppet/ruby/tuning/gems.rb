module Rivet
  module Tuning
    # Before it looks for a library, Puppet has RubyGems forget the installed gems, in case one is
    # new. Reading them again is needless while their directories are as they were.
    module Gems
      def self.install
        return unless Tuning.puppet? && defined?(Puppet::Util::RubyGems::Gems18Source)

        changed?
        Gem::Specification.stubs # so that no fork has to read them
        Puppet::Util::RubyGems::Gems18Source.prepend(self)
      end

      def self.changed?
        directories = Gem.path.map { |path| File.join(path, 'specifications') }
        before = @state
        @state = [ENV.values_at('HOME', 'GEM_HOME', 'GEM_PATH'), directories.map { |path| File.exist?(path) && File.ctime(path) }]
        @state != before
      end

      def clear_paths
        super if Gems.changed?
      end
    end
  end
end
