module Rivet
  module Plan
    # The user's real files, as opposed to the run's own copy of the project.
    module Files
      class << self
        # Modules maps names to directories.
        attr_accessor :project, :modules

        # A path is absolute, or MODULE/REST. The result may not exist, and is nil if the module does not.
        def find(path)
          return path if path.start_with?('/')

          name, rest = path.split('/', 2)
          return unless modules[name] && rest

          places = [File.join(modules[name], 'files', rest), File.join(modules[name], rest)]
          places.find { |place| File.exist?(place) } || places.first
        end

        def directory(path)
          name, rest = path.split('/', 2)
          in_module = File.join(modules[name], rest.to_s) if modules[name]
          in_module && File.directory?(in_module) ? in_module : File.expand_path(path, project)
        end
      end
    end

    module Functions
      define('file::join', 'String $parts*') { |*parts| File.join(parts) }
      define('file::exists', 'String[1] $path') { |path| File.exist?(Files.find(path).to_s) }
      define('file::readable', 'String[1] $path') { |path| File.readable?(Files.find(path).to_s) }

      define('file::read', 'String[1] $path') do |path|
        file = Files.find(path).to_s
        raise ArgumentError, "There is no file #{path}. Give an absolute path, or MODULE/PATH." unless File.exist?(file)

        File.read(file, encoding: 'UTF-8')
      end

      define('file::write', 'String[1] $path, Variant[String, Sensitive[String]] $content') do |path, content|
        File.binwrite(File.absolute_path(path, Files.project), Plain.sensitive?(content) ? content.unwrap : content)
        nil
      end

      define('file::delete', 'String[1] $path') do |path|
        file = File.absolute_path(path, Files.project)
        # After a crash, a deletion that was begun is tried again.
        File.delete(file) if File.symlink?(file) || File.exist?(file)
        nil
      end

      define('dir::children', 'String[1] $path') { |path| Dir.children(Files.directory(path)).sort }
      define('system::env', 'String[1] $name') { |name| ENV.fetch(name, nil) }

      define('facts', 'Target $target') { |target| target.facts }
      define('vars', 'Target $target') { |target| target.vars }

      define('resource', 'Target $target, Variant[String[1], Type[Resource]] $type, String[1] $title') do |target, type, title|
        target.resources["#{Bolt::ResourceInstance.type_name(type)}[#{title}]"]
      end

      define('ctrl::sleep', 'Variant[Integer[0], Float[0.0]] $seconds') do |time|
        Plan.scheduler.sleep(time)
        nil
      end

      define('ctrl::do_until', "#{OPTIONS}, Callable[0, 0] $block") do |options = {}, &block|
        limit, interval = options.values_at('limit', 'interval')
        raise ArgumentError, "The 'limit' and 'interval' of ctrl::do_until must be numbers." unless [limit, interval].compact.all?(Numeric)

        (1..Float::INFINITY).each do |tries|
          value = block.call
          break value if value || (limit&.positive? && tries >= limit)

          Plan.scheduler.sleep(interval) if interval&.positive?
        end
      end
    end
  end
end
