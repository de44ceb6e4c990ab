module Rivet
  # Gives a compile those of the plan language's types and functions that need no plan. Few manifests
  # name any, so nothing is made until one does.
  module Boltlib
    TYPES = (Plan::Types::CLASSES.keys + Plan::Types::ALIASES.keys).map(&:downcase).freeze

    def self.offer(loader)
      Plan::Functions.install(loader)
      loader.singleton_class.prepend(self)
    end

    def find(wanted)
      return super unless wanted.type == :type && TYPES.include?(wanted.name)

      Plan::Types.install(self)
      get_entry(wanted)
    end

    # What the targets and results in an apply block read from. Go is asked for each on need, since a
    # block may have thousands in scope and read none.
    class World
      def initialize(socket, replies)
        @socket = socket
        @replies = replies
        @known = {}
      end

      def member(name, key)
        (ask('target' => name) || raise(Failure, "The target #{name} was in none of the plan's variables."))[key]
      end

      def content(part, position)
        found = ask('run' => part.run, 'position' => position, 'step' => part.steps[position])
        return found unless found.key?('sensitive')

        found.merge('value' => found['value'].merge('_sensitive' => Plan::Plain.sensitive(found['sensitive'])))
      end

      def puppetdb(call)
        ask('puppetdb' => call)
      end

      def change(*)
        raise Failure, 'A manifest cannot make or change a target. Do that in a plan, outside its apply blocks.'
      end
      alias define change

      private

      def ask(query)
        @known[query] ||= begin
          @socket.write("?#{JSON.generate(query, max_nesting: false)}\n")
          Runtime.parse(@replies.pop)
        end
      end
    end
  end

  # A compile has nothing else to do while it sleeps.
  def Plan.scheduler
    Kernel
  end
end
