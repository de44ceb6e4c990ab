# frozen_string_literal: true

# A pretend appliance on loopback: GET /system, GET /settings and PATCH /settings.
require 'json'
require 'socket'

SYSTEM = { api_version: 2, system_version: '4.1.7', productname: 'Switch9000' }.freeze

def respond(request, headers, body, settings)
  return ['401 Unauthorized', {}] unless headers['authorization'] == 'Bearer example-token'

  case request.split.first(2)
  when %w[GET /system] then ['200 OK', SYSTEM]
  when %w[GET /settings] then ['200 OK', settings]
  when %w[PATCH /settings] then ['200 OK', settings.merge!(JSON.parse(body))]
  else ['404 Not Found', {}]
  end
end

def serve(client, settings)
  request, *lines = client.gets("\r\n\r\n").to_s.lines(chomp: true)
  headers = lines.grep(/: /).map { |line| line.split(': ', 2) }.to_h.transform_keys(&:downcase)
  status, answer = respond(request.to_s, headers, client.read(headers['content-length'].to_i), settings)
  client.write("HTTP/1.1 #{status}\r\nContent-Type: application/json\r\nConnection: close\r\n\r\n#{JSON.generate(answer)}")
ensure
  client.close
end

server = TCPServer.new('127.0.0.1', 8642)
puts 'The appliance is listening on 127.0.0.1:8642'
$stdout.flush
settings = { 'banner' => 'Factory default', 'telemetry' => 'on' }
loop { serve(server.accept, settings) }
