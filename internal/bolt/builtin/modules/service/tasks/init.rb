#!/opt/puppetlabs/puppet/bin/ruby
require_relative '../files/rivet/task'

ProviderTask.run do |params|
  service = ProviderTask.provider(:service, params)
  running = -> { service.status == :running }
  enabled = -> { service.enabled?.to_s if service.respond_to?(:enabled?) }
  change = lambda do |needed, outcome|
    service.public_send(params['action']) if needed
    { status: needed ? outcome : 'in_sync' }
  end

  case params['action']
  when 'start' then change.call(!running.call, 'started')
  when 'stop' then change.call(running.call, 'stopped')
  when 'restart' then change.call(true, 'restarted')
  when 'enable' then change.call(enabled.call != 'true', 'enabled')
  when 'disable' then change.call(enabled.call != 'false', 'disabled')
  else { status: service.status.to_s, enabled: enabled.call }.compact
  end
end
