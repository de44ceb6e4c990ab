module Rivet
  # Loads Puppet, and keeps it away from the machine's own Puppet configuration and state.
  module Runtime
    DIRECTORIES = %w[confdir codedir vardir rundir logdir publicdir ssldir].freeze

    class << self
      # Yields the real stdin and the channel, answers with the block's value, and ends the process.
      def main
        begin
          Standby.hand_over
          load_puppet
          Standby.leave
        rescue StandardError, ScriptError => e
          Channel.new(STDOUT).answer { raise e }
          exit!(1)
        end
        input = STDIN.dup.binmode
        channel = Channel.take_standard_streams
        channel.answer { yield input, channel }
        exit!(0) # plugins' at_exit hooks and a last garbage collection have nothing to add
      end

      def parse(text)
        JSON.parse(text.force_encoding('UTF-8'), max_nesting: false)
      end

      def with_directories(parent, arguments = [])
        Dir.mktmpdir('rivet-puppet-', parent) do |root|
          known = DIRECTORIES.select { |name| Puppet.settings.include?(name) }
          Puppet.initialize_settings(known.flat_map { |name| ["--#{name}", File.join(root, name)] } + arguments)
          %i[confdir vardir statedir].each { |name| FileUtils.mkdir_p(Puppet[name]) }
          yield
        end
      end

      def enter(environment)
        environment.each_plugin_directory { |lib| $LOAD_PATH << lib unless $LOAD_PATH.include?(lib) }
        Puppet.push_context(environments: Puppet::Environments::Static.new(environment),
                            current_environment: environment, rich_data: true)
      end

      # Returns an array to which Puppet adds what it logs from now on.
      def collect_logs
        logs = []
        Puppet::Util::Log.newdesttype(:rivet) { define_method(:handle) { |log| logs << log } }
        Puppet::Util::Log.newdestination(:rivet)
        logs
      end

      private

      # Comes before any use of stdin, because the next Ruby in ARGV may take over the process.
      def load_puppet
        Encoding.default_external = Encoding::UTF_8 if Encoding.default_external == Encoding::US_ASCII
        Tuning::Collector.pause
        Tuning::Bytecode.install
        require 'rubygems'
        Tuning::Autoload.install
        require_puppet
        require 'json'
        require 'tmpdir'
        require 'facter'
        [Tuning::Augeas, Tuning::Blocklist, Tuning::Order, Tuning::Query, Tuning::Spawn, Tuning::Gems, Tuning::Search].each(&:install)
      end

      def require_puppet
        require 'puppet'
      rescue LoadError => e
        # The first of ARGV that exists is this one.
        others = ARGV.select { |ruby| File.executable?(ruby) }.uniq { |ruby| File.realpath(ruby) }.drop(1)
        try_ruby(*others) if others.any?
        raise NoPuppet, "#{RbConfig.ruby} cannot load Puppet (#{e.message})"
      end

      def try_ruby(ruby, *others)
        # As in find_ruby.
        ENV.delete_if { |name, _| name =~ /\A(GEM_(HOME|PATH)|RUBY(LIB|OPT)|BUNDLER_SETUP)\z/ } if ruby.start_with?('/opt/puppetlabs/')
        exec(Standby.variables.merge('RIVET_CACHE' => CACHE), [ruby, ruby], $PROGRAM_NAME, ruby, *others)
      end
    end
  end
end
