module Rivet
  module Plan
    class << self
      # What targets and results read from. It answers to
      #   member(name, key)     one member of a target
      #   change(kind, fields)  a change to the inventory, as target.Change in Go
      #   define(fields)        the name of a new target
      #   content(part, place)  the action, object and value of a stored result
      attr_accessor :world
    end
  end
end

module Bolt
  # A name that points into the inventory, so it is always current.
  class Target
    INTERFACE = <<~PUPPET
      attributes => { name => String[1] },
      functions => {
        safe_name => Callable[[], String], uri => Callable[[], Optional[String]], target_alias => Callable[[], Array],
        host => Callable[[], Optional[String]], port => Callable[[], Optional[Integer]],
        user => Callable[[], Optional[String]], password => Callable[[], Optional[String]],
        protocol => Callable[[], Optional[String]], transport => Callable[[], String],
        config => Callable[[], Hash], transport_config => Callable[[], Hash],
        vars => Callable[[], Hash], facts => Callable[[], Hash], features => Callable[[], Array],
        plugin_hooks => Callable[[], Hash], resources => Callable[[], Hash],
      }
    PUPPET
    DEFINITION = 'Struct[{Optional[name] => Optional[String[1]], Optional[uri] => Optional[String[1]], ' \
                 'Optional[target_alias] => Optional[Variant[String[1], Array[String[1]]]], ' \
                 'Optional[config] => Optional[Hash[String[1], Any]], Optional[vars] => Optional[Hash[String[1], Any]], ' \
                 'Optional[facts] => Optional[Hash[String[1], Any]], Optional[features] => Optional[Array[String[1]]], ' \
                 'Optional[plugin_hooks] => Optional[Hash[String[1], Any]]}]'
    MEMBERS = %w[uri target_alias host port user password protocol transport config transport_config
                 vars facts features plugin_hooks].freeze

    def self.create_new_function(type)
      Rivet::Plan::Functions.build('new_Target', type.loader, ['String[1] $uri', "#{DEFINITION} $fields"]) do |given|
        Target.new(Rivet::Plan.world.define(given.is_a?(String) ? { 'uri' => given } : given.compact))
              .tap { |target| Rivet::Plan::Resources.forget(target.name) }
      end
    end

    attr_reader :name
    alias safe_name name
    alias to_s name

    def initialize(name)
      @name = -name
    end

    MEMBERS.each { |key| define_method(key) { Rivet::Plan.world.member(name, key) } }
    alias options transport_config

    def resources
      Rivet::Plan::Resources.of(name)
    end

    def remote?
      transport == 'remote'
    end

    def set_var(key, value)
      change('set_var', 'key' => key, 'value' => Rivet::Plan::Plain.shown(value))
    end

    def add_facts(facts)
      change('add_facts', 'facts' => Rivet::Plan::Plain.shown(facts))
    end

    def set_feature(feature, present = true)
      change(present ? 'add_feature' : 'remove_feature', 'key' => feature)
    end

    def set_config(path, value)
      change('set_config', 'path' => Array(path).reject(&:empty?), 'value' => Rivet::Plan::Plain.revealed(value))
    end

    def eql?(other)
      other.is_a?(Target) && name == other.name
    end
    alias == eql?

    def hash
      name.hash
    end

    def inspect
      "Target(#{name.inspect})"
    end

    def to_json(*options)
      name.to_json(*options)
    end

    def _pcore_init_hash
      { 'name' => name }
    end

    private

    def change(kind, fields)
      Rivet::Plan.world.change(kind, fields.merge('targets' => [name]))
      self
    end
  end
end
