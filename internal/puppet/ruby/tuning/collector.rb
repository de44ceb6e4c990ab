module Rivet
  module Tuning
    # Nearly all that Puppet allocates while it starts stays alive, so collecting then costs a third
    # of the time and frees little. The collector returns once the process outgrows an ordinary run.
    module Collector
      MAX_OBJECTS = 2_000_000
      MAX_BYTES = 128 << 20
      INTERVAL = 0.1
      MAX_CHECKS = 300

      class << self
        # A fork has to call this again, because the watching thread does not follow it.
        def pause
          return unless Tuning.ruby?('2.5'..'3.4') && GC.stat.key?(:malloc_increase_bytes)

          GC.disable
          limit = GC.stat(:total_allocated_objects) + MAX_OBJECTS
          Thread.new do
            MAX_CHECKS.times do
              sleep INTERVAL
              break if GC.stat(:total_allocated_objects) > limit || GC.stat(:malloc_increase_bytes) > MAX_BYTES
            end
            GC.enable
          end
        end
      end
    end
  end
end
