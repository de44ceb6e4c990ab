# @summary Run a task, command or script, and count the targets that gave each value of each key.
# @param targets The hosts to run it on.
# @param task The task to run. Give one of task, command and script.
# @param command The command to run.
# @param script The script to run.
# @param params The parameters and options of the call.
plan aggregate::count(
  TargetSpec          $targets,
  Optional[String[1]] $task    = undef,
  Optional[String[1]] $command = undef,
  Optional[String[1]] $script  = undef,
  Hash                $params  = {},
) {
  $names = aggregate::by_value(rivet::run_one({ 'task' => $task, 'command' => $command, 'script' => $script }, $targets, $params))
  return Hash($names.map |$key, $values| { [$key, Hash($values.map |$value, $hosts| { [$value, $hosts.length] })] })
}
