#!/opt/puppetlabs/puppet/bin/ruby
# Terraform's tasks, on a host of the user's choice. On localhost a plan uses Rivet's workflows instead.
require 'json'
require 'open3'
require 'tempfile'

# One call of terraform.
class Terraform
  COMMANDS = {
    'initialize' => %w[init -input=false], 'output' => %w[output -json], 'refresh' => %w[refresh -input=false],
    'apply' => %w[apply -auto-approve -input=false], 'destroy' => %w[destroy -auto-approve -input=false]
  }.freeze

  def initialize(params)
    @params = params
    @task = params['_task'].split('::').last
    @dir = File.expand_path(params['dir'] || '.')
  end

  def run
    return failure('validation', "#{@params['_task']} is not one of Terraform's commands.") unless COMMANDS.key?(@task)
    return failure('validation', "There is no directory #{@dir}.") unless File.directory?(@dir)
    return { stdout: 'Terraform directory already initialized' } if @task == 'initialize' && File.directory?(path('.terraform'))

    stdout, stderr, status = with_variables { |file| Open3.capture3(program, *arguments(file), chdir: @dir) }
    return failure(COMMANDS[@task].first, text(stderr)) unless status.success?

    @task == 'output' ? JSON.parse(text(stdout)) : { stdout: text(stdout) }
  rescue Errno::ENOENT
    failure('validation', 'Neither terraform nor tofu is on PATH. Install one on this host.')
  end

  private

  def program
    ENV.fetch('PATH', '').split(':').any? { |dir| File.executable?(File.join(dir, 'terraform')) } ? 'terraform' : 'tofu'
  end

  def arguments(variables)
    [*COMMANDS[@task], '-no-color',
     *Array(@params['state']).map { |file| "-state=#{path(file)}" },
     *Array(@params['state_out']).map { |file| "-state-out=#{path(file)}" },
     *Array(@params['target']).map { |address| "-target=#{address[/\A'(.*)'\z/, 1] || address}" },
     *[*variables, *@params['var_file']].map { |file| "-var-file=#{path(file)}" }]
  end

  # A private file keeps the values out of the list of processes.
  def with_variables
    return yield nil unless @params['var']

    Tempfile.create(['rivet', '.tfvars.json']) do |file|
      file.write(JSON.generate(@params['var']))
      file.close
      yield file.path
    end
  end

  def path(name)
    File.expand_path(name, @dir)
  end

  def text(bytes)
    bytes.force_encoding('UTF-8').scrub
  end

  def failure(kind, message)
    { _error: { kind: "terraform/#{kind}-error", msg: message, details: {} } }
  end
end

result = Terraform.new(JSON.parse($stdin.read.force_encoding('UTF-8'))).run
puts JSON.generate(result)
exit 1 if result.key?(:_error)
