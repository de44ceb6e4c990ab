# @summary Apply a Terraform configuration, without asking.
# @param dir The directory of the configuration, relative to the project.
# @param state The state file, relative to dir.
# @param state_out Where the new state goes, relative to dir.
# @param target Addresses to limit the work to.
# @param var Variables' values.
# @param var_file Files of variables, relative to dir.
# @param return_output Whether to return the outputs instead of the result.
# @param refresh_state Whether to refresh every resource afterwards.
plan terraform::apply(
  Optional[String[1]] $dir = undef,
  Optional[String[1]] $state = undef,
  Optional[String[1]] $state_out = undef,
  Optional[Variant[String[1], Array[String[1]]]] $target = undef,
  Optional[Hash] $var = undef,
  Optional[Variant[String[1], Array[String[1]]]] $var_file = undef,
  Optional[Boolean] $return_output = false,
  Optional[Boolean] $refresh_state = false,
) {
  $result = run_task('terraform::apply', 'localhost',
    'dir' => $dir, 'state' => $state, 'state_out' => $state_out, 'target' => $target, 'var' => $var, 'var_file' => $var_file)
  $new_state = { 'dir' => $dir, 'state' => $state_out.lest || { $state } }
  if $refresh_state {
    run_task('terraform::refresh', 'localhost', $new_state + { 'var' => $var, 'var_file' => $var_file })
  }
  if $return_output {
    return run_task('terraform::output', 'localhost', $new_state).first.value
  }
  return $result
}
