module Rivet
  module Plan
    # What a plan has noted about its targets' resources. Go never sees it, as a replay notes the same.
    module Resources
      class << self
        # Maps references to instances.
        def of(name)
          noted.fetch(name, {}).dup
        end

        # Returns the instance that the target keeps, which is the earlier one if it had that resource.
        def note(instance)
          changing
          kept = (noted[instance.target.name] ||= {})[instance.reference] ||= instance
          kept.equal?(instance) ? kept : kept.follow(instance)
        end

        def forget(name)
          noted.delete(name)
        end

        # Comes before each change. Only an evaluator has anything to do then.
        def changing; end

        private

        def noted
          @noted ||= {}
        end
      end
    end
  end
end

module Bolt
  # What is known of one resource on one target. Changing it changes nothing on the target.
  class ResourceInstance
    STATE = 'Hash[String[1], Data]'
    FIELDS = {
      'target' => 'Target', 'type' => 'Variant[String[1], Type[Resource]]', 'title' => 'String[1]',
      'state' => "Optional[#{STATE}]", 'desired_state' => "Optional[#{STATE}]", 'events' => "Optional[Array[#{STATE}]]"
    }.freeze
    INTERFACE = <<~PUPPET
      attributes => { #{FIELDS.map { |name, type| "'#{name}' => #{type}" }.join(', ')} },
      functions => {
        set_state => Callable[[#{STATE}], Hash], overwrite_state => Callable[[#{STATE}], Hash],
        set_desired_state => Callable[[#{STATE}], Hash], overwrite_desired_state => Callable[[#{STATE}], Hash],
        add_event => Callable[[#{STATE}], Array], reference => Callable[[], String], '[]' => Callable[[String[1]], Any],
      }
    PUPPET

    class << self
      def create_new_function(type)
        in_order = FIELDS.map { |name, kind| "#{kind} $#{name}#{'?' if kind.start_with?('Optional')}" }.join(', ')
        by_name = "Struct[{#{FIELDS.map { |name, kind| "'#{name}' => #{kind}" }.join(', ')}}] $fields"
        Rivet::Plan::Functions.build('new_ResourceInstance', type.loader, [in_order, by_name]) do |*given|
          ResourceInstance.new(given.size == 1 ? given.first : FIELDS.keys.zip(given).to_h)
        end
      end

      # The type is text, or a resource type.
      def type_name(type)
        type.to_s.split('::').map(&:capitalize).join('::')
      end
    end

    attr_reader(*FIELDS.keys)

    def initialize(fields)
      @target, @title = fields.values_at('target', 'title')
      @type = ResourceInstance.type_name(fields['type'])
      @state = fields['state'] || {}
      @desired_state = fields['desired_state'] || {}
      @events = fields['events'] || []
    end

    # Each change makes a new value, so that what the plan has read before stays as it was.
    %w[state desired_state].each do |field|
      define_method("overwrite_#{field}") { |value| replace(field, value) }
      define_method("set_#{field}") { |value| replace(field, send(field).merge(value)) }
    end

    def add_event(event)
      replace('events', events + [event])
    end

    # Takes the states of a later instance, and adds its events.
    def follow(later)
      @state = later.state
      @desired_state = later.desired_state
      @events += later.events
      self
    end

    def [](attribute)
      state[attribute]
    end

    def reference
      "#{type}[#{title}]"
    end
    alias to_s reference
    alias inspect reference

    def eql?(other)
      other.is_a?(ResourceInstance) && target == other.target && reference == other.reference
    end
    alias == eql?

    def hash
      [target, reference].hash
    end

    def to_h
      FIELDS.keys.map { |name| [name, send(name)] }.to_h
    end
    alias _pcore_init_hash to_h

    def to_json(*options)
      Rivet::Plan::Plain.shown(self).to_json(*options)
    end

    private

    def replace(field, value)
      Rivet::Plan::Resources.changing
      instance_variable_set("@#{field}", value)
    end
  end
end
