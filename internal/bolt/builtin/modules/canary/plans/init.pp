# @summary Run a task, command or script on a few targets, and on the rest only if those succeed.
# @param targets The hosts. The first are the canaries.
# @param task The task to run. Give one of task, command and script.
# @param command The command to run.
# @param script The script to run.
# @param params The parameters and options of the call.
# @param canary_size How many go first.
plan canary(
  TargetSpec          $targets,
  Optional[String[1]] $task        = undef,
  Optional[String[1]] $command     = undef,
  Optional[String[1]] $script      = undef,
  Hash                $params      = {},
  Integer[0]          $canary_size = 1,
) {
  $work = { 'task' => $task, 'command' => $command, 'script' => $script }
  $options = $params + { '_catch_errors' => true }
  $hosts = get_targets($targets)
  $others = $hosts[$canary_size, -1]

  $first = rivet::run_one($work, $hosts[0, $canary_size], $options)
  $rest = if $first.ok {
    rivet::run_one($work, $others, $options).results
  } else {
    $others.map |$host| {
      Result($host, { '_error' => { 'kind' => 'canary/skipped-target', 'msg' => "${host} was skipped, as a canary failed.", 'details' => {} } })
    }
  }

  $results = ResultSet($first.results + $rest)
  unless $results.ok {
    [$kind, $object] = $work.filter |$_, $given| { $given =~ NotUndef }.map |$pair| { $pair }[0]
    fail_plan("The ${kind} failed or was skipped on ${results.error_set.count} of ${results.count} targets.",
      'bolt/run-failure', { 'action' => "run_${kind}", 'object' => $object, 'result_set' => $results })
  }
  return $results
}
