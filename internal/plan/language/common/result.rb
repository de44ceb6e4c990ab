module Rivet
  module Plan
    # One call's results in the store. The file and line are the call's. Steps has, for each
    # position that the plan knows of, the step whose result speaks for that target.
    Part = Struct.new(:run, :file, :line, :steps)
  end
end

module Bolt
  # What follows from a result's ok, value and to_data.
  module Verdict
    %i[ok? success?].each { |name| define_method(name) { ok } }

    def status
      ok ? 'success' : 'failure'
    end

    def [](key)
      value[key]
    end

    def error_hash
      value['_error'] unless ok
    end

    def error
      fields = error_hash
      fields && Puppet::DataTypes::Error.from_asserted_hash(fields.is_a?(Hash) ? fields : { 'msg' => fields.to_s })
    end

    def to_json(*options)
      to_data.to_json(*options)
    end

    # On the class itself, since Puppet's own module is included later and has a to_s.
    def self.included(result)
      %i[to_s inspect].each { |name| result.define_method(name) { to_json } }
    end
  end

  # What an action did on one target. One from the store knows its status, and loads the rest on need.
  class Result
    INTERFACE = <<~PUPPET
      attributes => { target => Target, value => Hash[String[1], Any] },
      functions => {
        ok => Callable[[], Boolean], status => Callable[[], String], action => Callable[[], String],
        message => Callable[[], Optional[String]], error => Callable[[], Optional[Error]],
        sensitive => Callable[[], Optional[Sensitive]], to_data => Callable[[], Hash], '[]' => Callable[[String[1]], Any],
      }
    PUPPET

    include Verdict

    class << self
      def create_new_function(type)
        made = self
        signatures = ['Target $target, Hash[String[1], Any] $value', 'Struct[{target => Target, value => Hash[String[1], Any]}] $fields']
        Rivet::Plan::Functions.build("new_#{type.name}", type.loader, signatures) do |target, value = nil|
          value ? made.new(target, value: value) : made.new(target['target'], value: target['value'])
        end
      end

      def stored(target, succeeded, part, position)
        allocate.tap { |result| result.send(:refer, target, succeeded, part, position) }
      end
    end

    # Part and position are nil unless it is stored.
    attr_reader :target, :part, :position

    def initialize(target, value: nil, error: nil, message: nil, action: 'action', object: nil)
      value = (value || {}).dup
      value['_error'] = error if error
      value['_output'] = message if message
      @target = target
      @succeeded = value['_error'].nil?
      @content = { 'action' => action, 'object' => object, 'value' => value }
    end

    %w[action object value].each { |key| define_method(key) { content[key] } }

    def ok
      @succeeded
    end

    def message
      value['_output']
    end

    def sensitive
      value['_sensitive']
    end

    def to_data
      { 'target' => target.name, 'action' => action, 'object' => object, 'status' => status,
        'value' => Rivet::Plan::Plain.shown(value) }
    end

    def eql?(other)
      equal?(other) || (other.class == self.class && target == other.target && value == other.value)
    end
    alias == eql?

    def hash
      [target, ok].hash
    end

    def _pcore_init_hash
      { 'target' => target, 'value' => value }
    end

    private

    def refer(target, succeeded, part, position)
      @target = target
      @succeeded = succeeded
      @part = part
      @position = position
    end

    def content
      @content || Rivet::Plan.world.content(part, position)
    end
  end

  # What an apply block did on one target.
  class ApplyResult < Result
    INTERFACE = Result::INTERFACE.sub('functions => {', '\0 report => Callable[[], Optional[Hash]], catalog => Callable[[], Optional[Hash]],')

    def report
      value['report']
    end

    def catalog
      sensitive&.unwrap&.fetch('catalog', nil)
    end
  end
end
