module Rivet
  module Tuning
    # For root, Ruby starts a program by forking all of itself, which with Puppet loaded costs more
    # than most of Facter's programs do. The C library's posix_spawn copies nothing. Whatever that
    # cannot start is left to Ruby, which also reports the error.
    module Spawn
      # Ruby gives a command that has one of these to the shell.
      SHELL_SYNTAX = /[*?{}\[\]<>()~&|\\$;'`"\n#]/.freeze
      STREAMS = %i[in out err].freeze
      # More than any posix_spawn_file_actions_t.
      ACTIONS_SIZE = 512

      class << self
        def install
          return unless Process.euid.zero? && Tuning.ruby?('2.5'..'3.4') && Tuning.facter?

          ::Facter::Core::Execution::Popen3.singleton_class.prepend(self) if defined?(::Facter::Core::Execution::Popen3)
        end

        # Returns the process ID, or nil.
        def start(variables, command, streams)
          return unless libc && command.valid_encoding? && command !~ /\0|\A\s*\z/

          program, *words = command =~ SHELL_SYNTAX ? ['/bin/sh', 'sh', '-c', command] : plain(command)
          environment = ENV.to_h.merge(variables).map { |name, value| "#{name.b}=#{value.b}" }
          pid = [0].pack('i')
          failure = redirecting(streams) { |actions| libc[:posix_spawnp].call(pid, "#{program}\0", actions, nil, list(words), list(environment)) }
          pid.unpack1('i') if failure.zero?
        end

        private

        def plain(command)
          words = command.scan(/[^ \t]+/)
          [words.first, *words]
        end

        # The packed string keeps its texts alive.
        def list(texts)
          (texts.map { |text| "#{text}\0" } << nil).pack('p*')
        end

        def redirecting(streams)
          actions = "\0".b * ACTIONS_SIZE
          libc[:posix_spawn_file_actions_init].call(actions)
          streams.each_with_index do |stream, number|
            stream.nonblock = false
            libc[:posix_spawn_file_actions_adddup2].call(actions, stream.fileno, number)
          end
          yield actions
        ensure
          libc[:posix_spawn_file_actions_destroy].call(actions)
        end

        def libc
          defined?(@libc) ? @libc : (@libc = bind)
        end

        # Before version 2.24, GNU's could not tell that a program had failed to start.
        def bind
          require 'fiddle'
          require 'io/nonblock'
          pointer = Fiddle::TYPE_VOIDP
          int = Fiddle::TYPE_INT
          version = Fiddle::Function.new(Fiddle::Handle::DEFAULT['gnu_get_libc_version'], [], pointer).call.to_s
          return if (version.split('.').map(&:to_i) <=> [2, 24]) < 0

          {
            posix_spawnp: [pointer] * 6, posix_spawn_file_actions_adddup2: [pointer, int, int],
            posix_spawn_file_actions_init: [pointer], posix_spawn_file_actions_destroy: [pointer]
          }.map { |name, takes| [name, Fiddle::Function.new(Fiddle::Handle::DEFAULT[name.to_s], takes, int)] }.to_h
        rescue StandardError, LoadError
          nil
        end
      end

      private

      def spawn(*arguments)
        variables, command, options = arguments
        usual = arguments.map(&:class) == [Hash, String, Hash] && options.keys == STREAMS && variables.keys.sort == %w[LANG LC_ALL]
        (usual && Spawn.start(variables, command, options.values)) || super
      end
    end
  end
end
