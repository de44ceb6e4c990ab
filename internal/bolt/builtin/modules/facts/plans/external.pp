# @summary Add the external facts of a directory to the targets.
# @param path An absolute path, or MODULE/PATH. Its .json, .yaml and .txt files are read here, and the rest run on the targets.
# @param targets The hosts that get the facts.
plan facts::external(String[1] $path, TargetSpec $targets) {
  $hosts = get_targets($targets)
  dir::children($path).filter |$entry| { $entry !~ /\A\./ }.each |$entry| {
    $file = file::join($path, $entry)
    if $entry =~ /\.(json|ya?ml|txt)\z/ {
      $common = rivet::parse_facts(file::read($file))
      $hosts.each |$host| { $host.add_facts($common) }
    } else {
      run_script($file, $hosts).each |$result| { $result.target.add_facts(rivet::parse_facts($result['stdout'])) }
    }
  }
  return $hosts
}
