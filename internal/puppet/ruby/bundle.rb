module Rivet
  # A directory of modules in the cache, put together from archives.
  class Bundle
    def initialize(description)
      @digests = description['archives']
      @archives = @digests.map { |digest| Archive.new(digest) }
      @directory = File.join(CACHE, "#{description['digest']}.modules.d")
    end

    # Returns the directory.
    def unpack
      Shelf.locked do
        assemble unless File.directory?(@directory)
        File.utime(nil, nil, @directory, *@archives.map(&:directory).select { |path| File.directory?(path) })
        Shelf.hold(@directory)
      end
      @directory
    rescue SystemCallError => e
      raise Failure, "Could not unpack the modules into #{CACHE}: #{e.message}"
    end

    private

    def assemble
      Shelf.make_room(@digests)
      Shelf.publish(@directory) do |staging|
        @archives.each { |archive| archive.link_into(staging) }
        File.write(File.join(staging, Shelf::INDEX), @digests.join("\n"))
      end
    end
  end
end
