module Bolt
  # What run_container returns. It belongs to no target.
  class ContainerResult
    INTERFACE = <<~PUPPET
      attributes => { value => Hash[String[1], Data] },
      functions => {
        ok => Callable[[], Boolean], status => Callable[[], String], error => Callable[[], Optional[Error]],
        stdout => Callable[[], Optional[String]], stderr => Callable[[], Optional[String]],
        to_data => Callable[[], Hash], '[]' => Callable[[String[1]], Data],
      }
    PUPPET

    include Verdict

    attr_reader :value, :object

    def initialize(value, object = nil)
      @value = value
      @object = object
    end

    %w[stdout stderr].each { |stream| define_method(stream) { value[stream] } }

    def ok
      value['_error'].nil?
    end

    def to_data
      { 'object' => object, 'status' => status, 'value' => Rivet::Plan::Plain.shown(value) }
    end

    def eql?(other)
      other.class == self.class && value == other.value
    end
    alias == eql?

    def hash
      value.hash
    end

    def _pcore_init_hash
      { 'value' => value }
    end
  end
end
