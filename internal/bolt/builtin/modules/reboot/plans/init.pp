# @summary Restart hosts, and wait until each answers with a new boot ID.
# @param targets The hosts to restart.
# @param message What to tell those who are logged in.
# @param reboot_delay Seconds before a host goes down.
# @param disconnect_wait Seconds that are added to reconnect_timeout.
# @param reconnect_timeout Seconds that a host has to come back.
# @param retry_interval Ignored: a host is tried every second.
# @param fail_plan_on_errors Whether a host that did not come back fails the plan.
plan reboot(
  TargetSpec       $targets,
  Optional[String] $message             = undef,
  Integer[0]       $reboot_delay        = 1,
  Integer[0]       $disconnect_wait     = 10,
  Integer[0]       $reconnect_timeout   = 180,
  Integer[0]       $retry_interval      = 1,
  Boolean          $fail_plan_on_errors = true,
) {
  $results = rivet::reboot($targets, $message, $reboot_delay, $disconnect_wait + $reconnect_timeout)
  if $fail_plan_on_errors and !$results.ok {
    $failed = $results.error_set
    fail_plan("The reboot failed on ${failed.count} of ${results.count} targets. ${failed.first.error.msg}",
      'bolt/reboot-failed', { 'action' => 'plan/reboot', 'result_set' => $results })
  }
  return $results
}
