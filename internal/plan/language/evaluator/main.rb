module Rivet
  module Plan
    # The program that evaluates one run's plan. Its stdin is a Unix socket: first comes a line of
    # configuration, and then it asks and Go replies.
    module Evaluator
      LEVELS = { debug: 'trace', info: 'debug', notice: 'info', warning: 'warn', err: 'error' }.freeze
      ORPHAN_CHECK = 0.5
      SCRATCH = ENV.delete('RIVET_SCRATCH')

      class << self
        def main
          ENV.delete_if { |name, _| name.start_with?('RUBY_FIBER_') }
          end_with_parent
          Runtime.main do |input, channel|
            require 'digest'
            config = Runtime.parse(input.gets)
            Project.block_cloud_facts
            Runtime.with_directories(SCRATCH, Project::ANONYMOUS) do
              with_puppet(config) do
                Tuning::Bytecode.save
                channel.answer { { 'version' => Puppet.version } }
                serve(Link.new(IO.for_fd(input.fileno, 'r+b', autoclose: false)))
              end
            end
            exit!(0)
          end
        end

        # Ends this process and what it has started, once Go is gone and cannot.
        def quit
          FileUtils.rm_rf(SCRATCH) if defined?(FileUtils)
        ensure
          Process.kill(:KILL, 0)
        end

        private

        # A plan that only spins would never notice that its socket has closed.
        def end_with_parent
          parent = Process.ppid
          Thread.new do
            sleep ORPHAN_CHECK while Process.ppid == parent
            quit
          end
        end

        def with_puppet(config, &block)
          require 'puppet_pal'
          Puppet[:tasks] = true
          Puppet[:code] = 'undef'
          Project.new(config)
          Recording.install
          Source.install
          Apply.install
          compiler = Puppet::Parser::ScriptCompiler.new(Puppet.lookup(:current_environment), 'rivet')
          # Hiera reads plan_hierarchy only for a compiler of this class.
          Puppet.override(pal_compiler: Puppet::Pal::ScriptCompiler.new(compiler)) do
            compiler.compile do
              Puppet[:strict] = :warning
              loader = compiler.loaders.public_environment_loader
              Types.install(loader)
              Functions.install(loader) { |function| Recording.watch(function) }
              loader.singleton_class.prepend(ResourceTypes)
              Puppet.override(extensions, &block)
            end
          end
        end

        # What Puppet looks up to evaluate more than the plain language.
        def extensions
          { yaml_plan_instantiator: Yaml }
        end

        # Go names the plan to run, as many times as it likes.
        def serve(link)
          return Description.serve(link) if ENV.delete('RIVET_DESCRIBE')
          return Lookup.serve(link) if ENV.delete('RIVET_LOOKUP')

          Plan.link = link
          Plan.world = World.new(link)
          Files.project, Files.modules = link.ask('files').values_at('project', 'modules')
          forward_logs
          loop { link.tell('outcome', evaluate(link.ask('next'))) }
        rescue StandardError, ScriptError, SystemStackError => e
          link.tell('outcome', 'error' => { 'kind' => 'rivet/engine-error', 'details' => {},
                                            'msg' => Text.clean("The plan's evaluator failed: #{e.message} (#{e.backtrace&.first})") })
          link.ask('next')
        end

        def forward_logs
          Puppet::Util::Log.newdesttype(:plan) { define_method(:handle) { |log| Plan.say(LEVELS.fetch(log.level, 'fatal'), log.message) } }
          Puppet::Util::Log.newdestination(:plan)
        end

        def evaluate(order)
          Plan.scheduler = Scheduler.new(Plan.link) # the last batch may have left blocks waiting for each other
          Retry.active = order['retry']
          main = Branch.new(order['id'], nil, Setting.new(nil, 0, [], order['group'], order['run_as'])) do
            plan = Plans.find(order['plan'])
            given = [order['params'] || {}, order['pairs'] || {}, order['targets']]
            order['check'] ? Arguments.new(plan).check(given, rolled: !order['whole']) : Plans.call(plan, Arguments.new(plan).bind(*given))
          end
          Plan.scheduler.run(main)
          warn_of_lost_errors
          main.error ? Outcome.of_error(main.error) : Outcome.of_value(main.value)
        rescue Fatal => e
          Outcome.of_error(e)
        end

        def warn_of_lost_errors
          Plan.background.select { |branch| branch.error && !branch.awaited }.each do |branch|
            Plan.say('warn', "The background block '#{branch.name}' failed, and nothing waited for it: #{Outcome.brief(branch.error)['msg']}")
          end
          Plan.background.clear
        end
      end
    end
  end
end

Rivet::Plan::Evaluator.main
