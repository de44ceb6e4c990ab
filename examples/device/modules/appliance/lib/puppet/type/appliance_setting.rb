# frozen_string_literal: true

require 'puppet/resource_api'

Puppet::ResourceApi.register_type(
  name: 'appliance_setting',
  docs: 'One of the settings that an appliance has.',
  features: ['remote_resource'],
  attributes: {
    name: { type: 'String', desc: 'The name of the setting.', behaviour: :namevar },
    value: { type: 'String', desc: 'Its value.' }
  }
)
