# The few names of Bolt's that modules' Ruby functions use.
module Bolt
  # The release whose plans Rivet follows. Some modules check it.
  VERSION = '4.0.0'

  # An error that a plan can catch.
  class Error < RuntimeError
    attr_reader :kind, :details, :issue_code

    def initialize(msg, kind, details = nil, issue_code = nil)
      super(msg)
      @kind = kind
      @details = details || {}
      @issue_code = issue_code
    end

    def msg
      message
    end

    def to_h
      { 'kind' => kind, 'msg' => message, 'details' => details }.merge(issue_code ? { 'issue_code' => issue_code } : {})
    end

    def to_json(*options)
      to_h.to_json(*options)
    end

    def to_puppet_error
      Puppet::DataTypes::Error.new(message, kind, details, issue_code)
    end
  end

  class PlanFailure < Error; end

  class ValidationError < Error
    def initialize(msg)
      super(msg, 'bolt/validation-error')
    end
  end
end

module Rivet
  module Plan
    PAL_ERROR = 'bolt/pal-error'
    LIMIT_ERROR = 'rivet/limit-exceeded'

    # An error that no plan can catch.
    class Fatal < StandardError
      attr_reader :kind

      def initialize(message, kind = PAL_ERROR)
        super(message)
        @kind = kind
      end
    end

    # All of Bolt that there is to load is loaded, and an installed one must not be mixed in.
    module BoltIsLoaded
      FEATURES = %r{\Abolt(/(error|result|result_set|apply_result|container_result|resource_instance|target|version))?\z}.freeze

      private

      def require(feature)
        feature.is_a?(String) && FEATURES.match?(feature) ? false : super
      end
    end

    # The error that a plan may catch, if that is what Puppet has wrapped with a file and a line.
    def self.catchable(error)
      error = error.cause if error.is_a?(Puppet::PreformattedError)
      error if error.is_a?(Bolt::Error)
    end
  end
end
