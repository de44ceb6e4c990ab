module Rivet
  module Plan
    class << self
      attr_accessor :link, :scheduler

      def branch
        scheduler.current
      end

      # Where the function that is running was called.
      def site
        file, line = Puppet::Pops::PuppetStack.top_of_stack
        file == 'unknown' ? {} : { 'file' => file, 'line' => line }
      end

      # Adds a line to the run's log. Replays add nothing.
      def say(level, text)
        link.tell('say', 'level' => level, 'text' => Text.clean(text))
      end
    end

    # The conversation with Go, which owns every effect. A request is a line: its kind, a space, and
    # JSON. Only those that are asked get a line in reply. See requests.go for the kinds.
    class Link
      def initialize(socket)
        @socket = socket
        @socket.sync = true
        @socket.close_on_exec = true
        @pid = Process.pid
        @live = false
      end

      # Whether the log is known to have nothing more to replay.
      def live?
        @live
      end

      # The size of the last reply.
      attr_reader :received

      def tell(kind, fields = {})
        exit!(0) unless Process.pid == @pid # a function forked, and its child came back here
        @socket.write("#{kind} #{JSON.generate(fields, max_nesting: false)}\n")
      rescue JSON::GeneratorError, EncodingError
        raise Fatal, 'An argument is not UTF-8 text. Encode binary data, say as Base64.'
      rescue SystemCallError
        Evaluator.quit
      end

      def ask(kind, fields = {}, frozen = false)
        tell(kind, fields)
        line = @socket.gets || Evaluator.quit
        @received = line.bytesize
        reply = JSON.parse(line.force_encoding('UTF-8'), max_nesting: false)
        @live = reply['live']
        raise error_of(reply['error']) if reply['error']

        frozen ? deep_freeze(reply['value']) : reply['value']
      end

      private

      def error_of(fields)
        return Fatal.new(fields['msg'], fields['kind']) if fields['kind'] == PAL_ERROR

        Bolt::Error.new(*fields.values_at('msg', 'kind', 'details', 'issue_code'))
      end

      def deep_freeze(value)
        (value.is_a?(Hash) ? value.values : value).each { |item| deep_freeze(item) } if value.is_a?(Enumerable)
        value.freeze
      end
    end
  end
end
