module Rivet
  module Tuning
    module Collector
      def self.pause
        GC.disable
      end
    end
  end
end
