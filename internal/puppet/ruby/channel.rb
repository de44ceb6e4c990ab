module Rivet
  # Carries one answer, as a marked line of JSON.
  class Channel
    MARK = 'rivet-answer:'

    # Takes the standard streams away from facts, providers and their subprocesses, which could
    # otherwise spoil the answer, crowd it out, or hold the streams open.
    def self.take_standard_streams
      channel = new(STDOUT.dup, STDERR.dup)
      STDIN.reopen(File::NULL)
      STDOUT.reopen(File::NULL, 'w')
      STDERR.reopen(File::NULL, 'w')
      channel
    end

    def initialize(output, progress = nil)
      @output = output.binmode
      @progress = progress
      @pid = Process.pid
    end

    # Tells whoever follows the run's log what is holding it up.
    def progress(message)
      @progress.puts(message)
      @progress.flush
    end

    # Sends what the block returns, or why it failed. The argument goes with either.
    def answer(always = {})
      write(yield.merge(always))
    rescue Exception => e # rubocop:disable Lint/RescueException -- a plugin may raise anything, or call exit
      write(always.merge('error' => Text.sentence(e), 'no_puppet' => e.is_a?(NoPuppet)))
    end

    private

    def write(fields)
      exit!(0) unless Process.pid == @pid # a plugin forked, and its child came back here
      require 'json'
      @output.write("\n#{MARK}#{JSON.generate(Text.clean(fields), max_nesting: false)}\n")
      @output.flush
    end
  end
end
