# frozen_string_literal: true

# Reads and writes settings through the appliance transport.
class Puppet::Provider::ApplianceSetting::ApplianceSetting
  def get(context)
    context.transport.request('GET', '/settings').map { |name, value| { name: name, value: value } }
  end

  def set(context, changes)
    changes.each do |name, change|
      context.transport.request('PATCH', '/settings', name => change[:should][:value])
    end
  end
end
