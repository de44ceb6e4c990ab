module Rivet
  module Plan
    # Reads the files of plans, however an editor saved them.
    module Source
      # Puppet has read the file already, but takes no byte-order mark, and keeps CRs in strings.
      module Rereading
        def create(loader, name, file, _text)
          super(loader, name, file, Source.read(file))
        end
      end

      class << self
        def install
          %i[PuppetPlanInstantiator PuppetFunctionInstantiator TypeDefinitionInstantiator].each do |name|
            Puppet::Pops::Loader.const_get(name).singleton_class.prepend(Rereading)
          end
        end

        def read(file)
          text = File.read(file, mode: 'rb:BOM|UTF-8').encode('UTF-8')
          return text.gsub(/\r\n?/, "\n") if text.valid_encoding?

          refuse('The file is not UTF-8 text. Save it as UTF-8.', file, text.lines.index { |line| !line.valid_encoding? } + 1)
        end

        # Raises an error that no plan can catch, and that keeps its place when a caller has another.
        def refuse(message, file, line, kind = PAL_ERROR)
          raise Puppet::PreformattedError.new(message, file, line), cause: Fatal.new(message, kind)
        end
      end
    end
  end
end
