module Rivet
  module Plan
    # Keeps what was used last, up to a size in bytes of JSON.
    class Cache
      def initialize(limit)
        @limit = limit
        @entries = {}
        @size = 0
      end

      def [](key)
        entry = @entries.delete(key)
        (@entries[key] = entry).first if entry
      end

      def store(key, value, size)
        delete(key)
        @size -= @entries.shift.last.last while @size + size > @limit && !@entries.empty?
        @size += size
        @entries[key] = [value, size]
        value
      end

      def delete(key)
        @size -= @entries.delete(key)&.last || 0
      end

      def clear
        @entries.clear
        @size = 0
      end
    end

    # The inventory and the results, both of which live in Go. What is read is frozen, since a
    # change in place would last only as long as the cache kept it.
    class World
      CACHE_BYTES = 16 << 20
      MAX_BATCH = 512
      # The members that may be large. The others come together.
      ALONE = %w[facts vars].freeze

      def initialize(link)
        @link = link
        @members = Cache.new(CACHE_BYTES)
        @contents = Cache.new(CACHE_BYTES)
        @batches = {}.compare_by_identity
      end

      def member(name, key)
        alone = key if ALONE.include?(key)
        view = @members[[name, alone]] ||
               @members.store([name, alone], @link.ask('view', { 'target' => name, 'member' => alone }, true), @link.received)
        view[key]
      end

      def select(spec)
        given = [spec].flatten
        return given.uniq if given.all?(Bolt::Target)

        found = @link.ask('select', 'given' => given.map { |item| { (item.is_a?(String) ? 'pattern' : 'name') => item.to_s } })
        Recording.escape if found['added']
        found['names'].map { |name| Bolt::Target.new(name) }
      end

      def change(kind, fields)
        Recording.escape
        @link.ask('change', fields.merge('kind' => kind)).tap { |names| forget(names) }
      end

      def define(fields)
        definition = Plain.shown(fields).merge('target_alias' => Array(fields['target_alias']))
        definition['config'] = Plain.revealed(fields['config'])
        change('define', 'definition' => definition).first
      end

      def forget(names)
        names.each { |name| [nil, *ALONE].each { |alone| @members.delete([name, alone]) } }
      end

      def content(part, position)
        @contents[[part.run, position]] || load(part, position)
      end

      def puppetdb(call)
        @link.ask('puppetdb', call)
      end

      private

      # A plan that reads one value gets one. The batches double for as long as it reads on.
      def load(part, position)
        expected, size = @batches[part]
        size = position == expected ? [size * 2, MAX_BATCH].min : 1
        wanted = (position...position + size).take_while { |place| part.steps[place] }
        found = @link.ask('results', { 'run' => part.run, 'file' => part.file, 'line' => part.line, 'from' => position,
                                       'steps' => part.steps.values_at(*wanted) }, true)
        @batches.shift if @batches.size > MAX_BATCH
        @batches[part] = [position + found.size, size]
        each_size = @link.received / found.size
        found.each_with_index.map { |content, i| @contents.store([part.run, position + i], wrap(content), each_size) }.first
      end

      def wrap(content)
        return content unless content.key?('sensitive')

        content.merge('value' => content['value'].merge('_sensitive' => Plain.sensitive(content['sensitive'])).freeze)
      end
    end
  end
end
