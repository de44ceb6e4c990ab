module Bolt
  # The results of an action, in the order of its targets.
  class ResultSet
    INTERFACE = <<~PUPPET
      attributes => { results => Array[Variant[Result, ApplyResult]] },
      functions => {
        count => Callable[[], Integer], empty => Callable[[], Boolean], ok => Callable[[], Boolean],
        names => Callable[[], Array[String[1]]], targets => Callable[[], Array[Target]],
        first => Callable[[], Optional[Variant[Result, ApplyResult]]],
        find => Callable[[String[1]], Optional[Variant[Result, ApplyResult]]],
        ok_set => Callable[[], ResultSet], error_set => Callable[[], ResultSet], filter_set => Callable[[Callable], ResultSet],
        to_data => Callable[[], Array[Hash]],
        '[]' => Variant[Callable[[Integer], Any], Callable[[Integer, Integer], Any]],
      }
    PUPPET

    include Enumerable

    attr_reader :results

    def initialize(results)
      @results = results
    end

    def each(&block)
      return results.each unless block

      results.each(&block)
      self
    end

    def iterator
      Puppet::Pops::Types::Iterable.on(results, Result._pcore_type)
    end

    # Puppet's Iterable hides Enumerable's own.
    def reverse_each(&block)
      results.reverse_each(&block)
    end

    def unbounded?
      false
    end

    def to_a
      results.dup
    end

    def size
      results.size
    end
    alias length size

    def empty
      results.empty?
    end
    alias empty? empty

    def ok
      results.all?(&:ok)
    end
    alias ok? ok

    def targets
      results.map(&:target)
    end

    def names
      targets.map(&:name)
    end

    def result_hash
      @result_hash ||= names.zip(results).to_h
    end

    def find(name = nil, &block)
      block ? super : result_hash[name]
    end

    def filter_set(&block)
      ResultSet.new(results.select(&block))
    end

    def ok_set
      filter_set(&:ok)
    end

    def error_set
      ResultSet.new(results.reject(&:ok))
    end

    def [](from, to = nil)
      to ? results[from..to] : results[from]
    end

    def to_data
      results.map(&:to_data)
    end

    def to_json(*options)
      to_data.to_json(*options)
    end

    def to_s
      to_json
    end
    alias inspect to_s

    def eql?(other)
      other.is_a?(ResultSet) && results == other.results
    end
    alias == eql?

    def hash
      results.hash
    end

    def _pcore_init_hash
      { 'results' => results }
    end
  end
end

module Rivet
  module Plan
    # A block that runs in the background, as its plan sees it.
    class Future
      INTERFACE = "functions => { state => Callable[[], Enum['running', 'done', 'error']] }"

      def self.create_new_function(type)
        Functions.build('new_Future', type.loader, ['Any $arguments*']) { |*| raise ArgumentError, 'Only background makes a Future.' }
      end

      # The branch answers to state and name.
      attr_reader :branch

      def initialize(branch)
        @branch = branch
      end

      def state
        branch.state
      end

      def to_s
        "Future '#{branch.name}'"
      end
      alias inspect to_s
    end
  end
end
