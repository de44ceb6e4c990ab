module Rivet
  # The program that compiles catalogs. Its stdin is a Unix socket: first comes a line of
  # configuration, then a new socket for each catalog. This process reads a line from that socket,
  # which is the manifest. A forked child serves the rest, so this process never sees a target's
  # data. Each process ends when its socket closes.
  class Compiler
    def self.main
      Runtime.main do |input, channel|
        require 'socket'
        config = Runtime.parse(input.gets)
        Project.block_cloud_facts
        Runtime.with_directories(nil, Project::ANONYMOUS) do
          compiler = new(config)
          channel.answer { { 'version' => Puppet.version } }
          compiler.serve(UNIXSocket.for_fd(input.fileno))
        end
        exit!(0)
      end
    end

    def initialize(config)
      @logs = Runtime.collect_logs
      Secrets.watch
      @project = Project.new(config)
      Plan::Files.project = Dir.pwd
      Plan::Files.modules = config['modules'].map { |found| found.values_at('name', 'dir') }.to_h
      @manifests = Manifests.new(@logs)
      kept = @logs.dup
      Tuning::Preload.run
      @logs.replace(kept)
      Tuning::Bytecode.save
    end

    def serve(control)
      while (socket = receive(control))
        line = socket.gets
        fork_for(control, socket, @manifests[line]) if line&.end_with?("\n")
        socket.close
      end
    end

    private

    def fork_for(control, socket, manifest)
      child = fork do
        control.close
        attend(socket, manifest)
      ensure
        exit!(0)
      end
      Process.detach(child)
    end

    def receive(control)
      control.recv_io(UNIXSocket)
    rescue SocketError, SystemCallError
      nil
    end

    def attend(socket, manifest)
      lead_process_group
      Tuning::Collector.pause
      socket.close_on_exec = true
      socket.puts(Process.pid)
      request = Runtime.parse(socket.gets)
      replies = Queue.new
      watcher = end_with(socket, replies)
      Plan.world = Boltlib::World.new(socket, replies)
      Channel.new(socket).answer('secrets' => Secrets.decrypted) { compile(manifest, request) }
      watcher.join
    end

    # Without a request, it only says what came of parsing.
    def compile(manifest, request)
      return { 'bad_manifest' => Text.sentence(manifest.error) } if manifest.error

      @logs.concat(manifest.logs)
      made = request ? @project.compile(manifest.program, request) : {}
      made.merge('logs' => @logs.map { |log| { 'level' => log.level, 'message' => log.to_s } })
    end

    # Lets a cancellation end the commands that the manifest runs, which Puppet would detach.
    def lead_process_group
      Process.setpgid(0, 0)
      Process.define_singleton_method(:setsid) { getpgrp }
    end

    def end_with(socket, replies)
      Thread.new do
        socket.each_line { |line| replies << line }
      ensure
        Process.kill(:KILL, 0)
      end
    end
  end
end

Rivet::Compiler.main
