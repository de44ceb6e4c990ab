module Rivet
  module Plan
    # What a call inherits from the plans and blocks around it.
    #   plan     the innermost plan's name, and depth the number of plans
    #   futures  the branches that this plan has put in the background
    #   group    the ID of the innermost plan or branch, in the tree of calls
    Setting = Struct.new(:plan, :depth, :futures, :group, :run_as, :quiet)

    # One line of a plan's evaluation: the main one, or a block of background or parallelize.
    class Branch
      # Ends a branch that ran out of time. It is no StandardError, so that the branch cannot catch it.
      class Stopped < Exception; end # rubocop:disable Lint/InheritException

      attr_reader :id, :name, :value, :error, :setting
      # Recording keeps here the Ruby function that is running, and how many reruns it is inside.
      attr_accessor :frame, :reruns
      # The scheduler's: what resumes the branch, what waits for it, and whether anything ever has.
      attr_accessor :wake, :waiters, :awaited

      def initialize(id, name, setting, reruns = 0, &body)
        @id = id
        @name = name || id
        @setting = setting
        @reruns = reruns
        @counts = Hash.new(0)
        @waiters = []
        @state = State.capture
        @body = body
      end

      # IDs depend on nothing that other branches do. Each series is counted apart.
      def next_id(series = '')
        "#{"#{id}." if id}#{series}#{@counts[series] += 1}"
      end

      def with(changes)
        outer = @setting
        @setting = outer.dup
        changes.each { |key, value| @setting[key] = value }
        yield
      ensure
        @setting = outer
      end

      # Adds a plan or a branch to the tree of calls, and returns its ID.
      def open_group(kind, title, site)
        Recording.escape
        group_id = next_id
        Plan.link.tell('open', site.merge('id' => group_id, 'group' => setting.group, 'kind' => kind,
                                          'title' => Text.clean(title), 'quiet' => setting.quiet))
        group_id
      end

      # Puts the block's calls in an open group, and closes that.
      def in_group(group_id, &block)
        value = with({ group: group_id }, &block)
        succeeded = true
        value
      rescue StandardError => e
        failure = Outcome.brief(e)
        raise
      ensure
        Plan.link.tell('close', 'id' => group_id, 'ok' => succeeded, 'error' => failure)
      end

      def finished?
        @body.nil?
      end

      def state
        return 'running' unless finished?

        error ? 'error' : 'done'
      end

      # Runs until the branch is blocked or over.
      def resume(answer)
        @fiber ||= Fiber.new { run }
        outer = State.swap(@state)
        @fiber.resume(answer)
      ensure
        @state = State.swap(outer)
        @fiber = @state = nil if finished?
      end

      # Blocks until wake is called, and returns its argument.
      def pause
        answer = Fiber.yield
        @error = @stop
        @stop = nil
        raise Stopped if @error

        answer
      end

      # It is blocked, as answers come only when every branch is.
      def stop(error)
        @stop = error
        wake&.call(nil)
      end

      private

      def run
        @value = @body.call
      rescue Stopped
        nil
      rescue SystemStackError
        @error = Fatal.new('The plan nests too deeply. Look for a function or a plan that calls itself without end.', LIMIT_ERROR)
      rescue Exception => e # rubocop:disable Lint/RescueException -- a module's function may raise anything, or call exit
        @error = e
      ensure
        @body = nil
      end

      # Puppet keeps its context and its stack of calls for each thread, so fibers would share them.
      module State
        class << self
          def capture
            [variables.first.value, []]
          end

          def swap(state)
            variables.zip(state).map { |variable, value| variable.value.tap { variable.value = value } }
          end

          private

          def variables
            [Puppet.instance_variable_get(:@context), Puppet::Pops::PuppetStack].map { |owner| owner.instance_variable_get(:@stack) }
          end
        end
      end
    end
  end
end
