# The first host of a numbered series is the primary.
Facter.add(:site_role) do
  setcode { Facter.value(:hostname)[/\d+\z/].to_i == 1 ? 'primary' : 'replica' }
end
