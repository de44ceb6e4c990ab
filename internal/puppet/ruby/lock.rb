module Rivet
  # Makes applies take turns. The file is in the private cache, where no other user can hold or
  # plant it, and the kernel frees it however its holder ends.
  class Lock
    def initialize(name, holder)
      require 'socket'
      @path = File.join(CACHE, name)
      @holder = holder
    end

    # Yields nil, or a description of whom it had to wait for.
    def hold(channel)
      File.open(@path, File::RDWR | File::CREAT, 0o600) do |file|
        ahead = wait(file, channel) unless file.flock(File::LOCK_EX | File::LOCK_NB)
        file.truncate(0)
        file.rewind
        file.syswrite("#{@holder}\n#{Socket.gethostname}")
        yield ahead
      end
    end

    private

    def wait(file, channel)
      run, host = file.read.split("\n")
      ahead = run.to_s.empty? ? 'another apply' : "the apply of run #{run}"
      ahead += " on #{host}, which shares #{CACHE} with this host," if host && host != Socket.gethostname
      channel.progress("Waiting for #{ahead} to finish")
      file.flock(File::LOCK_EX)
      ahead
    end
  end
end
