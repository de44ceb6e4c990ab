module Rivet
  # Notes what hiera-eyaml decrypts, whichever backend or function asks it to.
  module Secrets
    TOKEN = 'Hiera::Backend::Eyaml::Parser::EncToken'
    # Some of Puppet's classes answer to name with something else.
    NAME = Module.instance_method(:name)

    def self.decrypted
      @decrypted ||= []
    end

    # It waits for the library, which is slow to load and which few catalogs need.
    def self.watch
      Object.singleton_class.prepend(Watching)
    end

    # Hears of each new class.
    module Watching
      def inherited(child)
        super
        child.prepend(Noting) if NAME.bind(child).call == TOKEN
      end
    end

    # A token is made with the plain text of one ENC[...].
    module Noting
      def initialize(*)
        super
        Secrets.decrypted << plain_text.to_s.dup
      end
    end
  end
end
