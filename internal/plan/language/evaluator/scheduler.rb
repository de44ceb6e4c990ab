module Rivet
  module Plan
    # Runs branches one at a time, in the order in which they became ready. It takes one answer from
    # Go only when all are blocked, so the order of the answers settles everything.
    class Scheduler
      # Each takes two of the 65,530 memory mappings that Linux allows a process.
      MAX_BRANCHES = 20_000

      attr_reader :current

      def initialize(link)
        @link = link
        @ready = []
        @expected = {}
        @open = 0
      end

      # Runs a branch, and all that it starts, to their ends.
      def run(main)
        start(main)
        until @open.zero?
          deliver while @ready.empty?
          resume(*@ready.shift)
        end
      end

      # Makes a branch for each list of arguments to a lambda. They begin when this one blocks.
      def fork(block, calls, name = nil)
        Recording.escape
        if @open + calls.size > MAX_BRANCHES
          raise Fatal.new("The plan has more than the limit of #{MAX_BRANCHES} blocks going at once. Work in slices.", LIMIT_ERROR)
        end

        variables = block.closure.enclosing_scope.to_hash(true, true) if block.respond_to?(:closure)
        site = Plan.site
        calls.map do |arguments|
          id = current.open_group('branch', name || title_of(arguments.first), site)
          start(Branch.new(id, name, current.setting, current.reruns) { current.in_group(id) { call_apart(block, variables, arguments) } })
        end
      end

      # Blocks until Go answers the request with this ID.
      def await(id)
        suspend { |wake| @expected[id] = wake }
      ensure
        @link.tell('abandon', 'id' => id) if @expected.delete(id)
      end

      def sleep(seconds)
        await(start_timer('ctrl::sleep', seconds))
      end

      # Blocks until the branches are over. Those that outlast the time are stopped.
      def join(branches, seconds = nil)
        branches.each { |branch| branch.awaited = true }
        timer = start_timer('wait', seconds) if seconds && !branches.all?(&:finished?)
        @expected[timer] = ->(_) { branches.reject(&:finished?).each { |late| late.stop(timeout(late, seconds)) } } if timer
        branches.each { |branch| suspend { |wake| branch.waiters << wake } unless branch.finished? }
      ensure
        @link.tell('abandon', 'id' => timer) if @expected.delete(timer)
      end

      private

      def start(branch)
        @open += 1
        @ready << [branch, nil]
        branch
      end

      def resume(branch, answer)
        @current = branch
        branch.resume(answer)
        return unless branch.finished?

        @open -= 1
        branch.waiters.each { |wake| wake.call(nil) }.clear
      ensure
        @current = nil
      end

      def deliver
        raise Fatal.new('Every block of the plan is waiting for another.', 'bolt/infinite-wait') if @expected.empty?

        answer = @link.ask('idle')
        @expected.delete(answer['id'])&.call(answer)
      end

      # Yields what wakes the branch. Only its first call counts.
      def suspend
        Recording.escape
        branch = current
        wake = branch.wake = lambda do |answer|
          next unless branch.wake.equal?(wake)

          branch.wake = nil
          @ready << [branch, answer]
        end
        yield wake
        branch.pause
      end

      def start_timer(function, seconds)
        Recording.escape
        current.next_id.tap { |id| @link.ask('timer', Plan.site.merge('id' => id, 'function' => function, 'seconds' => seconds.to_f)) }
      end

      def timeout(branch, seconds)
        Bolt::Error.new("The block '#{branch.name}' did not end within #{seconds} seconds, and was stopped.",
                        'bolt/future-timeout-error', 'future' => branch.name)
      end

      def title_of(item)
        item.is_a?(Bolt::Target) || item.is_a?(String) || item.is_a?(Integer) ? item.to_s[0, 100] : 'block'
      end

      # A scope has one stack of variables, so each branch needs its own.
      def call_apart(block, variables, arguments)
        value = variables ? call_in_new_scope(block.closure, variables, arguments) : block.call(*arguments)
        Plans.check_result(value, 'A block', {})
      end

      def call_in_new_scope(closure, variables, arguments)
        scope = Puppet::Parser::Scope.new(closure.enclosing_scope.compiler)
        scope.ephemeral_from(variables)
        Puppet.override(global_scope: scope) { closure.class.new(closure.evaluator, closure.model, scope).call(*arguments) }
      rescue Puppet::Pops::Evaluator::Return => e
        e.value
      end
    end
  end
end
