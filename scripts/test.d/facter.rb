# Stands before the real Facter, which Puppet loads too, while the fast tests run.
abort 'Facter probes cloud metadata addresses, so this test belongs in a lab. Have it call labtest.Need.'
