# @summary Upgrade a package and reboot, with the hosts out of service meanwhile.
# @param targets The hosts. With --batch-size, the plan gets one batch at a time.
# @param package The package to upgrade.
# @param check A command that succeeds on a healthy host.
# @param tries How often to try it, five seconds apart.
plan patch(TargetSpec $targets, String[1] $package, String[1] $check, Integer[1] $tries = 12) {
  # Have your load balancer's health check fail while this file exists.
  $drained = '/var/lib/drained'

  run_command("touch ${drained}", $targets, 'drain')
  $upgrades = run_task('package', $targets, 'upgrade', 'action' => 'upgrade', 'name' => $package)
  run_plan('reboot', $targets, 'message' => "Upgraded ${package}")

  $healthy = ctrl::do_until('limit' => $tries, 'interval' => 5) || {
    run_command($check, $targets, 'check', '_catch_errors' => true).ok
  }
  unless $healthy {
    fail_plan('The check keeps failing, so these hosts stay drained.', 'patch/unhealthy')
  }

  run_command("rm ${drained}", $targets, 'undrain')
  return $upgrades
}
