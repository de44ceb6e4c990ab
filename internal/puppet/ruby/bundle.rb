module Rivet
  # A gzipped tar of modules in the cache. Minimal hosts have no tar, and the reader in RubyGems
  # knows no long names, so this reads the little of the format that bundle.go writes.
  class Bundle
    BLOCK = 512

    def initialize(name)
      @archive = File.join(CACHE, name)
      @directory = File.join(CACHE, "#{File.basename(name, '.tar.gz')}.modules.d")
    end

    # Returns the directory of the modules, which appears whole or not at all.
    def unpack
      publish unless File.directory?(@directory)
      File.utime(nil, nil, @directory)
      @directory
    end

    private

    def publish
      require 'zlib'
      staging = Dir.mktmpdir('unpacking-', CACHE)
      Zlib::GzipReader.open(@archive) { |tar| extract(tar, staging) }
      File.rename(staging, @directory)
    rescue SystemCallError, Zlib::Error => e
      # Another run may have been quicker.
      raise Failure, "Could not unpack the modules into #{CACHE}: #{e.message}" unless File.directory?(@directory)
    ensure
      FileUtils.rm_rf(staging) if staging
    end

    def extract(tar, root)
      long_name = nil
      loop do
        name, mode, size, type = tar.read(BLOCK).unpack('Z100 Z8 x16 Z12 x20 a')
        break if name.empty?

        content = tar.read(size.oct)
        tar.read(-size.oct % BLOCK)
        next long_name = content.chomp("\0") if type == 'L'

        path = File.join(root, (long_name || name).force_encoding('UTF-8'))
        long_name = nil
        type == '5' ? Dir.mkdir(path) : File.binwrite(path, content)
        File.chmod(mode.oct, path)
      end
    end
  end
end
