# @summary A release in three steps, each of which leaves a line in a log on the host.
plan demo::release(TargetSpec $targets) {
  $log = '/var/log/demo-release'
  run_command("echo stop >>${log}", $targets, 'stop the service')
  run_command("echo migrate >>${log}; sleep 8", $targets, 'migrate the data')
  run_command("echo start >>${log}", $targets, 'start the service')
  return Hash(run_command("xargs <${log}", $targets, 'read what was done').map |$result| { [$result.target.name, $result['stdout'].strip] })
}
