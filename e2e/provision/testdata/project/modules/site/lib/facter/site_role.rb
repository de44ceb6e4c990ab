Facter.add(:site_role) { setcode { 'frontend' } }
