module Rivet
  # One target's catalog, or one value from its Hiera. It changes the environment, so it runs in a process of its own.
  class Compilation
    # Puppet sets these in the top scope itself.
    RESERVED = /\A(facts|trusted|server_facts|environment|name|title|module_name|\d+)\z/.freeze
    # Of those, a plan's own may take the place of these.
    YIELDING = %w[environment name title module_name].freeze

    def initialize(request, environment, manifest)
      @name = request['name']
      @facts = deep_merge(request['inventory_facts'] || {}, request['facts']).merge('bolt' => true)
      @vars = request['vars'] || {}
      @scope = request['scope']
      @lookup = request['lookup']
      @environment = environment
      @manifest = manifest
    end

    # The argument is the value of $trusted['external'].
    def answer(external)
      compiler = prepare(external)
      return { 'value' => compiler.compile { Plan::Plain.shown(compiler.topscope.call_function('lookup', [@lookup['key']])) } } if @lookup

      { 'catalog' => keep_bytes(compiler.compile { |catalog| catalog.to_resource.filter(&:virtual?).to_data_hash }) }
    end

    private

    def prepare(external)
      compiler = Puppet::Parser::Compiler.new(node(external))
      compiler.with_context_overrides do
        loader = compiler.loaders.public_environment_loader
        Boltlib.offer(loader)
        planned = @scope ? plan_variables(loader) : @lookup.to_h.fetch('vars', {})
        compiler.node.parameters.merge!(variables(planned))
        @environment.known_resource_types.import_ast(main(planned.slice(*YIELDING)), '')
      end
      compiler
    end

    def plan_variables(loader)
      Plan::Types.install(loader)
      Plan::ScopeCodec.new.unpack(@scope)
    end

    # The variables are set last, as Puppet refuses to set its own over any others.
    def main(last)
      program = Puppet::Parser::AST::PopsBridge::Program.new(@manifest)
      program.define_singleton_method(:evaluate) do |scope|
        last.each { |name, value| scope.effective_symtable(false)[name] = value }
        super(scope)
      end
      Puppet::Parser::AST::Hostclass.new('', code: program)
    end

    # JSON cannot carry what file() reads from a binary file, but Puppet's Binary type can.
    def keep_bytes(data)
      case data
      when Hash then data.transform_values { |value| keep_bytes(value) }
      when Array then data.map { |item| keep_bytes(item) }
      when String then data.valid_encoding? ? data : { '__ptype' => 'Binary', '__pvalue' => [data].pack('m0') }
      else data
      end
    end

    def deep_merge(base, over)
      base.merge(over) { |_, lower, upper| lower.is_a?(Hash) && upper.is_a?(Hash) ? deep_merge(lower, upper) : upper }
    end

    # Puppet's catalog terminus is left out, because it would add this machine's facts.
    def node(external)
      facts = Puppet::Node::Facts.new(@name, @facts)
      node = Puppet::Node.new(@name, parameters: @facts.reject { |name, _| RESERVED.match?(name) }, facts: facts, environment: @environment)
      node.trusted_data = Puppet::Context::TrustedInformation.new('local', @name, {}).to_h.merge('external' => external)
      node.add_server_facts({})
      node
    end

    # Those of the target and the plan that nothing hides.
    def variables(planned)
      unhidden('target', @vars, planned).merge(unhidden('plan', planned.reject { |name, _| YIELDING.include?(name) }, {}))
    end

    def unhidden(whose, variables, planned)
      variables.reject do |name, _|
        winner = ('a fact' if @facts.key?(name)) || ('a plan variable' if planned.key?(name)) || ("Puppet's own variable" if RESERVED.match?(name))
        Puppet.warning("The #{whose} variable $#{name} is hidden by #{winner} of the same name") if winner
        winner
      end
    end
  end
end
