module Rivet
  module Plan
    # A call of run_container, which Go makes a command on this machine.
    class Container < Action
      def initialize(options)
        # Each option may be written with an underscore or without.
        given = options.transform_keys { |name| name.delete_prefix('_') }.reject { |name, _| name == 'run_as' }
        super('run_container', [], [given.merge('_catch_errors' => given['catch_errors'], '_env_vars' => given['env_vars'])])
      end

      def run(image)
        command = perform(image, arguments, [Bolt::Target.new('localhost')]).first
        result = Bolt::ContainerResult.new(command.ok ? command.value.slice('stdout', 'stderr', 'exit_code') : failure(image, command), image)
        return result if result.ok || catch_errors?

        raise Bolt::Error.new("The plan stopped. #{result.error_hash['msg']}", 'bolt/container-failure', 'value' => result.value, 'object' => image)
      end

      private

      def arguments
        { 'env' => env_vars, 'words' => words, 'ports' => pairs('ports', Integer).map { |pair| pair.join(':') },
          'volumes' => pairs('volumes', String), 'workdir' => option('workdir', String, 'text'), 'rm' => options['rm'] ? true : false }
      end

      def words
        require 'shellwords'
        Shellwords.split(option('cmd', String, 'text') || '')
      rescue ArgumentError
        raise Bolt::ValidationError, "The option 'cmd' of run_container has a quote that is not closed."
      end

      def pairs(name, kind)
        given = option(name, Hash, 'a map') || {}
        return given if given.flatten.all?(kind)

        raise Bolt::ValidationError, "Each key and value in the option '#{name}' of run_container must be of the type #{kind}."
      end

      # An outcome that is unknown, or a timeout, keeps its own kind.
      def failure(image, command)
        error = command.error_hash
        return { '_error' => error } unless error['issue_code'] == 'COMMAND_ERROR'

        { '_error' => error.merge('kind' => 'puppetlabs.tasks/container-error', 'issue_code' => 'CONTAINER_ERROR',
                                  'msg' => "The container '#{image}' ended with exit code #{command['exit_code']}. #{command['stderr']}".strip) }
      end
    end

    Functions.define('run_container', "String[1] $image, #{Functions::OPTIONS}") { |image, options = {}| Container.new(options).run(image) }
  end
end
