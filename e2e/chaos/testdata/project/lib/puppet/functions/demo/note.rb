# A change on the controller, which also tells the witness what the plan has drawn.
Puppet::Functions.create_function(:'demo::note') do
  def note(witness, run, drawn, seconds)
    File.write("#{witness}/#{run}.drawn", drawn)
    system("#{witness}/note", run, 'function', 'controller/function', seconds) ? 'noted' : 'killed'
  end
end
