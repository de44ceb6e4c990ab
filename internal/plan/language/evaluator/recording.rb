module Rivet
  module Plan
    # Calls each Ruby function that is not known to be pure only once, and gives replays its value.
    #
    # Only the outermost such call is recorded. If it does something that a replay must do again, such
    # as calling its lambda or running an action, it escapes: it is marked as one to rerun, and the
    # calls that it makes from then on are recorded themselves.
    #
    # A function's nature is :pure; :read, which is harmless to repeat; :write, which is too, but only
    # after the log has all that led to it; or :effect, which must never be repeated.
    module Recording
      OURS = {
        read: %w[file::read file::exists file::readable dir::children system::env resolve_references puppetdb_query puppetdb_fact],
        write: %w[file::write file::delete],
        effect: %w[puppetdb_command]
      }.freeze
      PUPPETS = {
        read: %w[lookup hiera hiera_array hiera_hash yaml_data json_data hocon_data eyaml_lookup_key
                 file binary_file find_file find_template module_directory fqdn_rand],
        effect: %w[generate]
      }.freeze
      # The rest of stdlib is recorded, and none of it changes anything.
      PURE_IN_STDLIB = %w[
        any2array any2bool base64 basename bool2num bool2str concat count deep_merge delete delete_at delete_undef_values
        delete_values difference dirname end_with extname grep has_key intersection is_a join_keys_to_values member merge
        num2bool parsejson parseyaml pick pick_default prefix range regexpescape reject reverse shell_escape shell_join
        shell_split sort_by start_with str2bool suffix to_json to_json_pretty to_yaml type_of union values_at zip
      ].freeze

      # Puppet's two kinds of Ruby function are both made by an instantiator.
      module Instantiating
        def create(loader, *, code)
          super.tap { |function| Recording.watch(function, loader, code) }
        end
      end

      class << self
        def install
          loading = Puppet::Pops::Loader
          [loading::RubyFunctionInstantiator, loading::RubyLegacyFunctionInstantiator].each do |instantiator|
            instantiator.singleton_class.prepend(Instantiating)
          end
        end

        # The loader is nil for a function of ours.
        def watch(function, loader = nil, code = nil)
          name = function.class.name
          return watch_clock(function, name) if loader && puppets?(loader) && %w[new strftime].include?(name)

          nature = nature_of(name, loader)
          return if nature == :pure

          # To a retry, a function that has been edited is not the one that was called.
          version = Digest::SHA256.hexdigest(code) if nature == :effect && loader && !puppets?(loader)
          function.define_singleton_method(:call) do |scope, *arguments, &block|
            Recording.escape if nature == :effect && loader.nil? # or its caller, if rerun for a later reason, would repeat it
            Recording.once(name, nature, [*version, *arguments]) { super(scope, *arguments, &Recording.escaping(block)) }
          end
        end

        def once(name, nature, arguments, &body)
          branch = Plan.branch
          return yield if branch.nil? || branch.frame

          call = Plan.site.merge('id' => branch.next_id('f'), 'function' => name, 'nature' => nature,
                                 'digest' => digest(arguments), 'loose' => branch.reruns.positive?)
          known = Retry.ask('recall', call) unless nature == :read && Plan.link.live? && !Retry.active
          known && !known['rerun'] ? replay(known) : Frame.new(branch, known ? nil : call).run(&body)
        end

        # Says that the Ruby function in progress, if any, is one to rerun.
        def escape
          Plan.branch&.frame&.escape
        end

        def escaping(block)
          return block unless block.respond_to?(:closure)

          Puppet::Pops::Evaluator::PuppetProc.new(block.closure) do |*arguments|
            escape
            block.call(*arguments)
          end
        end

        def replay(known)
          return Codec.decode(known['value']) unless known['error']

          message, kind, details, code = Codec.decode(known['error'])
          raise details ? Bolt::Error.new(message, kind, details, code) : Fatal.new(message, kind)
        end

        private

        def puppets?(loader)
          loader.loader_name == 'puppet_system'
        end

        def nature_of(name, loader)
          return (loader ? PUPPETS : OURS).find { |_, names| names.include?(name) }&.first || :pure if loader.nil? || puppets?(loader)
          return :effect unless loader.respond_to?(:module_name) && loader.module_name == 'stdlib'

          PURE_IN_STDLIB.include?(name.delete_prefix('stdlib::')) ? :pure : :read
        end

        # These two are pure but for the forms that read the clock.
        def watch_clock(function, name)
          function.define_singleton_method(:call) do |scope, *arguments, &block|
            first = arguments.first
            first = first.resolved_type while first.is_a?(Puppet::Pops::Types::PTypeAliasType)
            clock = name == 'new' ? arguments.size == 1 && first.is_a?(Puppet::Pops::Types::PTimestampType) : first.is_a?(String)
            next super(scope, *arguments, &block) unless clock

            time = Recording.once(name == 'new' ? 'Timestamp' : name, :read, arguments) { super(scope, *arguments, &nil) }
            block ? call_function('with', time, &block) : time
          end
        end

        def digest(arguments)
          Digest::SHA256.hexdigest(JSON.generate(PlacelessCodec.encode(arguments) { nil }, max_nesting: false))[0, 32]
        end
      end

      # One outermost call. Without the fields of a call, it is the rerun of one that the log has.
      class Frame
        def initialize(branch, call)
          @branch = branch
          @call = call
        end

        def run
          @branch.frame = self
          value = yield
          recording? ? keep('value') { value } : value
        rescue StandardError => e
          keep('error') { fields_of(e) } if recording?
          raise
        ensure
          escape if @branch.frame.equal?(self)
          @branch.reruns -= 1 if @escaped
        end

        def escape
          @branch.frame = nil
          @branch.reruns += 1
          @escaped = true
          Plan.link.tell('record', @call.merge('outcome' => { 'rerun' => true })) if @call
        end

        private

        def recording?
          @call && @branch.frame.equal?(self)
        end

        # The first run goes on with what a replay will see, and not with the original.
        def keep(key)
          value = yield
          encoded = Codec.encode(value)
          Plan.link.tell('record', @call.merge('outcome' => { key => encoded }))
          @branch.frame = nil
          Codec.decode(encoded)
        rescue Codec::Unencodable
          value
        end

        def fields_of(error)
          catchable = Plan.catchable(error)
          return [catchable.message, catchable.kind, catchable.details, catchable.issue_code] if catchable

          Outcome.brief(error).values_at('msg', 'kind')
        end
      end
    end
  end
end
