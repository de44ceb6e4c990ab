module Rivet
  module Plan
    # The evaluator's share in a retry. Go decides what is reused.
    module Retry
      class << self
        # Whether this run is one.
        attr_accessor :active

        # Waits for as long as Go holds a call back, because it would repeat finished work.
        def ask(kind, call)
          loop do
            reply = Plan.link.ask(kind, call)
            return reply unless reply && reply['held']

            Plan.scheduler.await(call['id'])
          end
        end

        # Makes a result that an earlier run has. Those of one part share it, so that they load in batches.
        def result(type, target, kept, parts)
          return type.new(target, error: kept['error']) if kept['error']

          part = parts[kept['run']]
          part.steps[kept['position']] = kept['step']
          type.stored(target, kept['status'] == 'success', part, kept['position'])
        end
      end
    end
  end
end
