module Rivet
  module Tuning
    # Puppet's autoloader adds a file to $LOADED_FEATURES by hand and then loads it. Ruby answers
    # each such edit by indexing every loaded file again, and 3.1 by resolving each real path too.
    # Requiring the file has the same effect and leaves the index alone.
    module Autoload
      # Puppet autoloads while it is being required, so the change is made as soon as the class is there.
      def self.install
        return unless Tuning.ruby?('2.5'..'3.4')

        TracePoint.trace(:end) do |ended|
          next unless defined?(Puppet::Util::Autoload) && ended.self.equal?(Puppet::Util::Autoload)

          change(ended.self)
          ended.disable
        end
      end

      def self.change(loader)
        return unless Tuning.puppet? && loader.respond_to?(:loaded)
        return unless loader.respond_to?(:mark_loaded) && loader.method(:mark_loaded).arity == 2

        loader.singleton_class.prepend(Marking)
        Kernel.singleton_class.prepend(Loading)
      end

      # Leaves word for the Kernel.load that follows.
      module Marking
        def mark_loaded(name, file)
          path = File.expand_path(file)
          Thread.current[:rivet_autoloading] = file
          loaded[cleanpath(name).chomp('.rb')] = [path, File.mtime(path)]
        end
      end

      # A file that is loaded already is loaded again, as Puppet means it to be.
      module Loading
        def load(file, *)
          return super unless Thread.current[:rivet_autoloading] == file

          Thread.current[:rivet_autoloading] = nil
          require(File.expand_path(file)) || super
        end
      end
    end
  end
end
