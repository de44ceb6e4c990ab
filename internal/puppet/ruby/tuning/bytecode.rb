module Rivet
  module Tuning
    # Keeps the bytecode of the thousand files that Puppet loads, in one file for each Ruby build.
    class Bytecode
      class << self
        def install
          # Ruby 3.3.0 cannot serialise some argument forms.
          return unless Tuning.ruby?('2.5'..'3.4') && RUBY_VERSION != '3.3.0'
          return if RubyVM::InstructionSequence.respond_to?(:load_iseq)

          require 'zlib'
          cache = @cache = new
          RubyVM::InstructionSequence.define_singleton_method(:load_iseq) { |path| cache.fetch(path) }
        rescue LoadError
          nil
        end

        def save
          @cache.save if @cache
        end

        def refresh
          @cache.refresh if @cache
        end
      end

      def initialize
        @build = [RUBY_DESCRIPTION, RubyVM::InstructionSequence.compile_option].inspect
        @path = File.join(CACHE, "bytecode-#{Zlib.crc32(@build)}")
        @entries = {}
        refresh
      end

      # Takes up what another process has saved.
      def refresh
        version = stamp(@path).to_a.first(2)
        return if version == @version

        @version = version
        @entries = read
        @changed = false
      end

      # Returning nil makes Ruby compile the file itself, and report its errors as usual.
      def fetch(path)
        return if path.start_with?(CACHE) # modules move with each edit, and would pile up

        known, binary = @entries[path]
        current = stamp(path)
        return RubyVM::InstructionSequence.load_from_binary(binary) if current && known == current

        RubyVM::InstructionSequence.compile_file(path).tap do |code|
          @entries[path] = [current, code.to_binary]
          @changed = true
        end
      rescue StandardError, SyntaxError
        nil
      end

      def save
        return File.utime(nil, nil, @path) unless @changed

        body = Marshal.dump([@build, @entries.select { |path, (known, _)| known == stamp(path) }])
        staging = "#{@path}.#{Process.pid}"
        File.open(staging, 'wb', 0o600) { |file| file.write([Zlib.crc32(body)].pack('N'), body) }
        File.rename(staging, @path)
      rescue SystemCallError
        FileUtils.rm_f(staging) if staging
      end

      private

      # Damaged bytecode can crash Ruby, hence the checksum.
      def read
        checksum, body = File.open(@path, 'rb') { |file| [file.read(4).unpack1('N'), file.read] }
        build, entries = Marshal.load(body) if checksum == Zlib.crc32(body)
        build == @build ? entries : {}
      rescue StandardError
        {}
      end

      def stamp(path)
        stat = File.stat(path)
        [stat.size, stat.ino, stat.ctime.to_i, stat.ctime.nsec]
      rescue SystemCallError
        nil
      end
    end
  end
end
