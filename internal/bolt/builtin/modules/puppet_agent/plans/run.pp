# @summary Run the Puppet agent once. A target on which it fails is a failed result.
# @param targets The hosts to run it on.
# @param environment The environment to ask for.
# @param noop Whether to change nothing.
plan puppet_agent::run(TargetSpec $targets, Optional[String[1]] $environment = undef, Boolean $noop = false) {
  return run_task('puppet_agent::run', $targets, 'environment' => $environment, 'noop' => $noop, '_catch_errors' => true)
}
