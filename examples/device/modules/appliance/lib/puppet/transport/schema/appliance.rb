# frozen_string_literal: true

require 'puppet/resource_api'

Puppet::ResourceApi.register_transport(
  name: 'appliance',
  desc: "Connects to an appliance's HTTP API.",
  connection_info: {
    host: { type: 'String', desc: 'The address of the API.' },
    port: { type: 'Integer', desc: 'The port of the API.' },
    token: { type: 'String', desc: 'A bearer token.', sensitive: true }
  }
)
