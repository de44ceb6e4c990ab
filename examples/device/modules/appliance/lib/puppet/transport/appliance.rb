# frozen_string_literal: true

require 'json'
require 'net/http'

module Puppet::Transport
  # Talks to an appliance's HTTP API.
  class Appliance
    def initialize(_context, connection)
      @http = Net::HTTP.new(connection[:host], connection[:port])
      @token = connection[:token]
    end

    def facts(_context)
      request('GET', '/system')
    end

    def verify(context)
      facts(context)
    end

    # Each request has its own connection, so there is nothing to close.
    def close(_context); end

    def request(verb, path, body = nil)
      headers = { 'Authorization' => "Bearer #{@token.unwrap}", 'Content-Type' => 'application/json' }
      response = @http.send_request(verb, path, body && JSON.generate(body), headers)
      raise "#{verb} #{path} answered #{response.code} #{response.message}" unless response.is_a?(Net::HTTPSuccess)

      JSON.parse(response.body)
    end
  end
end
