# @summary Add the facts that PuppetDB holds to the targets.
# @param targets The hosts to look up. Each one's host is its certname.
plan puppetdb_fact(TargetSpec $targets) {
  $chosen = get_targets($targets)
  $known = puppetdb_fact($chosen.map |$target| { $target.host }.filter |$host| { $host =~ String })
  [$found, $absent] = $chosen.partition |$target| { $known[$target.host] =~ Hash }
  $found.each |$target| { $target.add_facts($known[$target.host]) }
  unless $absent.empty {
    log::warn("PuppetDB has no facts for ${absent.map |$target| { $target.safe_name }.join(', ')}.")
  }
  return $known
}
