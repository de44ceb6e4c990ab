module Rivet
  module Plan
    module Functions
      levels = %w[trace debug info warn error fatal].map { |level| ["log::#{level}", level] }
      [%w[out::message message], %w[out::verbose verbose], *levels].each do |name, level|
        define(name, 'Any $message') do |message|
          shown = Plain.shown(message)
          Plan.say(level, shown.is_a?(Array) || shown.is_a?(Hash) ? JSON.pretty_generate(shown, max_nesting: false) : shown.to_s)
          nil
        end
      end

      define('without_default_logging', 'Callable[0, 0] $block') { |&block| Plan.branch.with({ quiet: true }, &block) }
    end
  end
end
