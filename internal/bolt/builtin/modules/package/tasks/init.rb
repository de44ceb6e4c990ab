#!/opt/puppetlabs/puppet/bin/ruby
require_relative '../files/rivet/task'

# One package, through Puppet's provider. Each public method is an action.
class Package
  def initialize(params)
    @params = params
  end

  def status
    version = installed or return { status: 'uninstalled' }
    latest = provider.respond_to?(:latest) && provider.latest
    return { status: 'unknown', version: version } unless latest
    return { status: 'up to date', version: version } if version.split(', ').include?(latest.to_s)

    { status: 'out of date', version: version, latest: latest.to_s }
  end

  def install
    provider(wanted || :present).install unless installed && (wanted.nil? || installed.split(', ').include?(wanted))
    { status: 'installed', version: installed! }
  end

  def upgrade
    before = installed
    wanted ? provider(wanted).install : provider(:latest).update
    { status: 'installed', old_version: before, version: installed! }.compact
  end

  def uninstall
    provider(:absent).uninstall if installed
    raise Puppet::Error, "#{@params['name']} is still installed." if installed

    { status: 'uninstalled' }
  end

  private

  def wanted
    @params['version']
  end

  # A provider remembers what it has seen, so each question gets a new one.
  def provider(should = nil)
    options = @params['manager_options']&.split
    ProviderTask.provider(:package, @params, ensure: should, install_options: options, uninstall_options: options)
  end

  def installed
    versions = Array(provider.properties[:ensure]) - %i[absent purged]
    versions.join(', ') unless versions.empty?
  end

  def installed!
    installed or raise Puppet::Error, "The package manager ended well, but #{@params['name']} is not installed. Is it another package's alias?"
  end
end

ProviderTask.run { |params| Package.new(params).public_send(params['action']) }
