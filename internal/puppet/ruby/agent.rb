module Rivet
  # The program that runs on a target: one request on stdin, one answer on stdout.
  class Agent
    def self.main
      Runtime.main { |input, channel| new(Runtime.parse(input.read), channel).run }
    end

    def initialize(request, channel)
      @request = request
      @channel = channel
      @device = Device.new(request['name'], request['device'], request['resource_api']) if request['device']
    end

    def run
      # Before any wait for the lock, so that they stay in the cache meanwhile.
      @modules = Bundle.new(@request['bundle']).unpack if @request['bundle']
      case @request['action']
      when 'probe' then { 'version' => Puppet.version }
      when 'facts' then with_modules { |environment| Facts.new(@request, environment, @device).run }
      when 'verify' then with_modules { |environment| verify(environment) }
      when 'resources' then with_modules { |environment| Resources.find(@request['queries'] || [], environment, @device) }
      when 'apply' then apply
      end
    ensure
      Tuning::Bytecode.save
    end

    private

    # Either may be all that talks to the device: a transport's verify can be empty, and its facts fixed.
    def verify(environment)
      @device.verify
      Facts.new(@request, environment, @device).run
    end

    # The lock comes first, since a device may allow one session at a time.
    def apply
      Lock.new(@request['lock'], @request['run_id']).hold(@channel) do |waited_for|
        with_modules { |environment| Apply.new(@request, environment, @device).run(waited_for) }
      end
    end

    def with_modules
      Runtime.with_directories(@request['work_dir']) do
        environment = Puppet::Node::Environment.create(:production, [@modules])
        Runtime.enter(environment)
        @device ? @device.connected { yield environment } : yield(environment)
      end
    end
  end
end

Rivet::Agent.main
