module Rivet
  module Tuning
    # Puppet looks for each type and provider in every installed gem, though few have a `puppet`
    # directory. Those few are found once for each set of gems.
    module Search
      class << self
        def install
          loader = Puppet::Util::Autoload
          return unless Tuning.puppet? && %i[get_file files_to_load gem_directories].all? { |name| loader.respond_to?(name) }

          loader.singleton_class.prepend(self)
        end

        def for(path)
          Thread.current[:rivet_searching] = path.to_s.start_with?('puppet/')
          yield
        ensure
          Thread.current[:rivet_searching] = nil
        end

        # The block gives the directories of all gems.
        def candidates
          return yield unless Thread.current[:rivet_searching]

          unless @gems == Gem::Specification.stubs
            @candidates = yield.select { |directory| File.directory?(File.join(directory, 'puppet')) }
            @gems = Gem::Specification.stubs.dup
          end
          @candidates
        end
      end

      def get_file(name, *)
        Search.for(name) { super }
      end

      def files_to_load(path, *)
        Search.for(path) { super }
      end

      def gem_directories
        Search.candidates { super }
      end
    end
  end
end
