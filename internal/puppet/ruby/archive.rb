module Rivet
  # A gzipped tar in the cache, and the directory of its files. Minimal hosts have no tar, and the
  # reader in RubyGems knows no long names, so this reads the little that archive.go writes.
  class Archive
    BLOCK = 512
    CHUNK = 1 << 16

    attr_reader :file, :directory

    def initialize(digest)
      @file = File.join(CACHE, "#{digest}.tar.gz")
      @directory = File.join(CACHE, "#{digest}.files.d")
    end

    # What it takes on the disk once unpacked. A gzip ends with the size of its content.
    def bytes
      size = File.size(@file)
      size + File.binread(@file, 4, size - 4).unpack1('V')
    rescue SystemCallError, ArgumentError
      0
    end

    # The journal touches the file when it tells a job that it need not be sent, and the job touches
    # the directory when it has started.
    def awaited?
      Shelf.recent?(@file) && (!File.directory?(@directory) || File.mtime(@file) > File.mtime(@directory))
    end

    # Hard links make a bundle that differs by one archive cost no more space than that archive.
    def link_into(root)
      Shelf.publish(@directory) { |staging| unzip(staging) } unless File.directory?(@directory)
      link(@directory, root)
    end

    private

    def link(from, to)
      Dir.children(from, encoding: 'UTF-8').each do |name|
        source = File.join(from, name)
        target = File.join(to, name)
        next link_file(source, target) unless File.directory?(source)

        FileUtils.mkdir(target, mode: 0o755) unless File.directory?(target)
        link(source, target)
      end
    end

    def link_file(source, target)
      File.link(source, target)
    rescue SystemCallError
      FileUtils.cp(source, target, preserve: true) # not every file system has hard links
    end

    def unzip(root)
      require 'zlib'
      Zlib::GzipReader.open(@file) do |tar|
        extract(tar, root)
        tar.read # the checksum is checked at the end
      end
    rescue Zlib::Error => e
      File.delete(@file)
      raise Failure, "The modules in #{CACHE} were damaged (#{e.message}). Run this again, which sends them anew."
    end

    def extract(tar, root)
      long_name = nil
      loop do
        name, mode, size, type = take(tar, BLOCK).unpack('Z100 Z8 x16 Z12 x20 a')
        break if name.empty?

        path = File.join(root, (long_name || name).force_encoding('UTF-8'))
        long_name = nil
        case type
        when 'L' then long_name = take(tar, size.oct).chomp("\0")
        when '5' then FileUtils.mkdir_p(path)
        else copy(tar, size.oct, path, mode.oct)
        end
        take(tar, -size.oct % BLOCK)
      end
    end

    def copy(tar, left, path, mode)
      FileUtils.mkdir_p(File.dirname(path))
      File.open(path, 'wb') do |file|
        while left > 0
          chunk = take(tar, [left, CHUNK].min)
          left -= file.write(chunk)
          chunk.clear # the garbage collector is paused
        end
        file.chmod(mode)
      end
    end

    def take(tar, size)
      bytes = tar.read(size)
      raise Zlib::DataError, 'it ends early' unless bytes && bytes.bytesize == size

      bytes
    end
  end
end
