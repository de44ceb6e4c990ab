#!ruby --disable-gems
# frozen_string_literal: true

# The files of this directory are joined into one program (see program.go), so they never require
# each other. They need Ruby 2.5, which Puppet 6 ships. Those that go to targets also parse on
# Ruby 2.0, so that an old system Ruby can say that it has no Puppet.
#
# RubyGems is loaded later, through the bytecode cache. Ruby 3.4 heeds that flag only from launch.sh.
module Rivet
  # A directory of the running user's alone, which outlasts this process.
  CACHE = ENV.delete('RIVET_CACHE')

  # An error whose message is ready for the user.
  class Failure < StandardError; end

  # No Ruby on this machine loads Puppet.
  class NoPuppet < Failure; end

  # Each tuning checks that it knows the code that it changes, and otherwise does nothing.
  module Tuning
    def self.ruby?(versions)
      RUBY_ENGINE == 'ruby' && versions.cover?(RUBY_VERSION[/\d+\.\d+/])
    end

    def self.puppet?
      (6..9).cover?(Puppet.version.to_i)
    end

    # Versions 5 and 6 are OpenFact.
    def self.facter?
      defined?(::Facter::VERSION) && (4..6).cover?(::Facter::VERSION.to_i)
    end
  end
end
