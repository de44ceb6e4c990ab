module Rivet
  # The modules in the cache. It keeps the bundles that were used last, and gives back the rest.
  module Shelf
    MAX_BUNDLES = 6
    # The largest bundle fits, packed and unpacked.
    MAX_BYTES = 600 << 20
    # How long a job may take from its first look at the cache to its start.
    PATIENCE = 24 * 60 * 60
    # In a bundle's directory, this names its archives. Whoever uses the bundle shares a lock on it.
    INDEX = '.archives'

    class << self
      # Lets one process at a time change the shelf, or begin to use what is on it.
      def locked
        File.open(File.join(CACHE, 'modules.lock'), File::RDWR | File::CREAT, 0o600) do |lock|
          lock.flock(File::LOCK_EX)
          File.utime(nil, nil, lock.path)
          yield
        end
      end

      # Yields a directory to fill, which then appears whole or not at all.
      def publish(directory)
        staging = Dir.mktmpdir('staging-', CACHE)
        yield staging
        File.rename(staging, directory)
      ensure
        FileUtils.rm_rf(staging) if staging
      end

      # Keeps a bundle's directory for as long as this process lives.
      def hold(directory)
        index = File.open(File.join(directory, INDEX))
        index.flock(File::LOCK_SH)
        (@held ||= []) << index
      end

      # The argument names the archives of a bundle that is about to be unpacked.
      def make_room(needed)
        FileUtils.rm_rf(paths(/\Astaging-/)) # of a process that was killed
        FileUtils.rm_f(paths(/\.tar\.gz\./).reject { |path| recent?(path) }) # of a transfer that broke off
        kept = thin_bundles(needed)
        digests = paths(/\.(tar\.gz|files\.d)\z/).map { |path| File.basename(path)[/\A[^.]+/] }
        (digests.uniq - kept).map { |digest| Archive.new(digest) }.reject(&:awaited?).each do |archive|
          FileUtils.rm_f(archive.file)
          discard(archive.directory)
        end
      end

      def recent?(path)
        File.exist?(path) && Time.now - File.mtime(path) < PATIENCE
      end

      private

      # Returns the archives of the bundles that stay.
      def thin_bundles(needed)
        bytes = Hash.new { |known, digest| known[digest] = Archive.new(digest).bytes }
        newest_first = paths(/\.modules\.d\z/).sort_by { |directory| File.mtime(directory) }.reverse
        newest_first.each.with_index(2).reduce(needed) do |kept, (directory, rank)|
          index = File.join(directory, INDEX)
          unless File.file?(index) # the first release wrote none, and took no lock
            discard(directory) unless recent?(directory)
            next kept
          end
          wanted = kept | File.read(index).split
          next wanted if (rank <= MAX_BUNDLES && wanted.sum(&bytes) <= MAX_BYTES) || in_use?(index)

          discard(directory)
          kept
        end
      end

      def in_use?(index)
        File.open(index, File::RDWR) { |file| !file.flock(File::LOCK_EX | File::LOCK_NB) }
      end

      # Half of a directory must not pass for all of it.
      def discard(directory)
        return unless File.directory?(directory)

        doomed = File.join(CACHE, "staging-#{File.basename(directory)}.old")
        File.rename(directory, doomed)
        FileUtils.rm_rf(doomed)
      end

      def paths(pattern)
        Dir.children(CACHE).grep(pattern).map { |name| File.join(CACHE, name) }
      end
    end
  end
end
