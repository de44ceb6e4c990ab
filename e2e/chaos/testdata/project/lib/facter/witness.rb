Facter.add(:witness) { setcode { system('/witness/note', 'current', 'facts').to_s } }
