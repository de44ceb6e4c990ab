module Rivet
  module Plan
    # The plan functions. Each is made when a plan first names it, as most plans name few.
    module Functions
      PARAMETER = /(.+?) \$(\w+)([?*]?)(?:, |\z)/.freeze
      OPTIONS = 'Hash[String[1], Any] $options?'
      TARGETS = 'Boltlib::TargetSpec $targets'

      @definitions = {}

      class << self
        # A signature is written as in Puppet, with ? after an optional parameter and * after a
        # repeated one. One named $block is the lambda. The body runs as a method of the function.
        def define(name, *signatures, &body)
          @definitions[name] = [signatures, body]
        end

        # The loader is the environment's public one. The block, if given, sees each new function.
        def install(loader, &adjust)
          definitions = @definitions
          loader.define_singleton_method(:find) do |wanted|
            signatures, body = definitions[wanted.name] if wanted.type == :function
            return super(wanted) unless body

            function = Functions.build(wanted.name, self, signatures, &body).new(nil, private_loader)
            adjust&.call(function)
            set_entry(wanted, function)
          end
        end

        def build(name, loader, signatures, &body)
          Puppet::Functions.create_loaded_function(name, loader) do
            signatures.each do |signature|
              dispatch(:perform) do
                signature.scan(PARAMETER) do |type, parameter, mark|
                  way = parameter == 'block' ? :block_param : { '?' => :optional_param, '*' => :repeated_param }.fetch(mark, :param)
                  send(way, type, parameter.to_sym)
                end
              end
            end
            define_method(:perform, &body)
          end
        end
      end
    end
  end
end
