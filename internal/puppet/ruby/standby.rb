module Rivet
  # A process that has loaded Puppet and done nothing else. It forks for each later job of the shell
  # that started it, and ends with that shell. The job's own process only waits for that fork.
  class Standby
    # The shell's process ID and a random name, if more jobs may follow; and this job's journal.
    SHELL = ENV.delete('RIVET_SHELL')
    JOURNAL = ENV.delete('RIVET_JOURNAL')
    POLL = 0.5
    MAX_POLLS = 1200
    # A file's time may lag behind the clock by this much.
    CLOCK_TICK = 0.02

    # Besides Ruby's own files, these may be read once by a process, or tell of a new package.
    WATCHED = %w[
      /etc/os-release /etc/nsswitch.conf /etc/resolv.conf /etc/localtime /etc/ld.so.cache /etc/ssl/openssl.cnf
      /etc/facter/facter.conf /etc/puppetlabs/facter/facter.conf
      /var/lib/dpkg/status /var/lib/rpm/Packages /var/lib/rpm/rpmdb.sqlite /usr/lib/sysimage/rpm/Packages.db
      /lib/apk/db/installed /var/lib/pacman/local /var/db/pkg/local.sqlite /var/db/receipts
    ].freeze

    class << self
      # What another Ruby needs, to take over this process.
      def variables
        { 'RIVET_SHELL' => SHELL, 'RIVET_JOURNAL' => JOURNAL }
      end

      # Returns only if no standby has taken the job.
      def hand_over
        return unless SHELL

        require 'rbconfig'
        require 'socket'
        @setting = [ENV.to_a.sort, RbConfig.ruby, $PROGRAM_NAME, ARGV, File.stat('.').ino, File.umask, Socket.gethostname].inspect
        @began = Time.now - CLOCK_TICK
        link = offer
        exit!(Integer(link.gets || 1)) if link
      end

      # Returns in this process, and once in each fork that has taken a later job.
      def leave
        return unless SHELL

        standby = new(path, @setting)
        return unless standby.loaded_before?(@began)
        return Process.wait(@child) if (@child = fork)

        standby.detach
      rescue SystemCallError
        nil
      end

      private

      def path
        File.join(CACHE, "standby-#{SHELL}")
      end

      # Until a fork has answered, it has touched neither stdin nor the host.
      def offer
        link = UNIXSocket.new(path)
        [STDIN, STDOUT, STDERR].each { |stream| link.send_io(stream) }
        link.write("#{@setting}\0#{JOURNAL}\0")
        return link if link.gets == "taken\n"

        link.close
      rescue SystemCallError, ArgumentError
        nil
      end
    end

    def initialize(path, setting)
      @path = path
      @setting = setting.b
      loaded = $LOADED_FEATURES.grep(%r{\A/})
      @files = (WATCHED + loaded + loaded.map { |file| File.dirname(file) } + $LOAD_PATH.map(&:to_s) + libraries +
                Gem.path.map { |directory| File.join(directory, 'specifications') }).uniq
      @stamps = stamps
    end

    # A file that changed during the load may have been read either way.
    def loaded_before?(time)
      @stamps.compact.all? { |_, changed| changed < time }
    end

    # Never returns in the standby itself.
    def detach
      Process.setsid
      exit!(0) if fork
      [STDIN, STDOUT, STDERR].each { |stream| stream.reopen(File::NULL, stream == STDIN ? 'r' : 'w') }
      Tuning::Collector.pause
      File.unlink(@path) if File.socket?(@path)
      server = UNIXServer.new(@path)
      @socket = File.stat(@path).ino
      nil until serve(accept(server))
      server.close
    rescue Exception # rubocop:disable Lint/RescueException -- whatever it is, the first job must not run here too
      exit!(1)
    end

    private

    def libraries
      mapped = File.exist?('/proc/self/maps') ? File.read('/proc/self/maps').scan(%r{ (/.*)$}).flatten : []
      [RbConfig.ruby] + mapped
    end

    def stamps
      @files.map do |file|
        stat = File.exist?(file) && File.stat(file)
        [stat.ino, stat.ctime] if stat
      end
    end

    def accept(server)
      MAX_POLLS.times do
        return server.accept if server.wait_readable(POLL)

        Process.kill(0, SHELL.to_i)
      end
      quit
    rescue SystemCallError
      quit
    end

    # A newer standby may have taken the name.
    def quit
      File.unlink(@path) if File.stat(@path).ino == @socket
    ensure
      exit!(0)
    end

    # Returns true in the fork.
    def serve(link)
      streams = Array.new(3) { link.recv_io }
      setting, journal = Array.new(2) { link.gets("\0").chomp("\0").b }
      quit unless stamps == @stamps
      return [link, *streams].each(&:close) && false unless setting == @setting
      return become(link, streams, journal) unless (child = fork)

      streams.each(&:close)
      status = Process.wait2(child).last
      link.puts(status.exitstatus || (128 + status.termsig))
      link.close
      false
    end

    # The journal's line lets a stop find this session. A stop that came before it went unheard.
    def become(link, streams, journal)
      Process.setsid
      File.open(journal, File::WRONLY | File::APPEND) { |file| file.syswrite("helper #{Process.pid}\n") }
      link.puts('taken')
      exit!(143) if File.binread(journal) =~ /^stop /
      Thread.new do
        begin
          link.read
        ensure
          Process.kill(:KILL, Process.pid) # the job's own process has been killed
        end
      end
      [STDIN, STDOUT, STDERR].zip(streams) { |own, given| own.reopen(given) && given.close }
      Tuning::Collector.pause
      Tuning::Bytecode.refresh
      true
    end
  end
end
