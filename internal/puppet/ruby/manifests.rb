module Rivet
  # The manifests that were asked for last. They are parsed before the compiler forks, so that all
  # the targets of one share the work.
  class Manifests
    KEPT = 32

    # It has a program or an error, and what Puppet logged while parsing.
    Parsed = Struct.new(:program, :error, :logs)

    # The argument is the array to which Puppet adds what it logs.
    def initialize(logs)
      @logs = logs
      @parsed = {}
      # It has no modules, so that a manifest saved in one is not held to its layout.
      @environment = Puppet::Node::Environment.create(:parsing, [])
    end

    # The argument is a manifest as JSON.
    def [](line)
      parsed = @parsed.delete(line) || attempt(Runtime.parse(line))
      @parsed.shift if @parsed.size >= KEPT
      @parsed[line] = parsed
    end

    private

    def attempt(manifest)
      earlier = @logs.size
      program = Puppet.override(current_environment: @environment) do
        manifest['line'] ? parse_block(*manifest.values_at('code', 'file', 'line', 'column')) : parse(manifest['code'], manifest['file'])
      end
      Parsed.new(program, nil, @logs.slice!(earlier..-1))
    rescue StandardError, SystemStackError => e
      Parsed.new(nil, e, @logs.slice!(earlier..-1))
    end

    def parse(code, file)
      program = Puppet::Pops::Parser::EvaluatingParser.new.parse_string(code, file)
      allow_relative(program, file)
      statements = program.body.is_a?(Puppet::Pops::Model::BlockExpression) ? program.body.statements : [program.body]
      if statements.all? { |statement| statement.is_a?(Puppet::Pops::Model::NamedDefinition) }
        Puppet.warning('The manifest has definitions only, so it changes nothing. Declare a class or a resource.')
      end
      program
    end

    # Makes a program of the apply block at a place in a plan, which its evaluator has validated.
    def parse_block(code, file, line, column)
      model = Puppet::Pops::Model
      Puppet[:tasks] = true
      plan = Puppet::Pops::Parser::Parser.new.parse_string(code, file).model
      allow_relative(plan, file)
      plan._pcore_all_contents([]) do |found|
        next unless found.is_a?(model::ApplyExpression) && [found.line, found.pos] == [line, column]

        body = model::BlockExpression.from_asserted_hash(found.body._pcore_init_hash)
        return model::Factory.PROGRAM(body, body.statements.grep(model::NodeDefinition), plan.locator).model
      end
      raise Failure, "There is no apply block at line #{line} of #{file}. Is it inside a string?"
    ensure
      Puppet[:tasks] = false
    end

    # Puppet labels each definition with a URI, and cannot make one from a relative name.
    def allow_relative(program, file)
      program.locator.define_singleton_method(:to_uri) { |_| URI('') } unless file&.start_with?('/')
    end
  end
end
