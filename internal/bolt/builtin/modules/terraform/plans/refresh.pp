# @summary Bring a Terraform state up to date.
# @param dir The directory of the configuration, relative to the project.
# @param state The state file, relative to dir.
# @param state_out Where the new state goes, relative to dir.
# @param target Addresses to limit the work to.
# @param var Variables' values.
# @param var_file Files of variables, relative to dir.
# @param return_output Whether to return the outputs instead of the result.
plan terraform::refresh(
  Optional[String[1]] $dir = undef,
  Optional[String[1]] $state = undef,
  Optional[String[1]] $state_out = undef,
  Optional[Variant[String[1], Array[String[1]]]] $target = undef,
  Optional[Hash] $var = undef,
  Optional[Variant[String[1], Array[String[1]]]] $var_file = undef,
  Optional[Boolean] $return_output = false,
) {
  $result = run_task('terraform::refresh', 'localhost',
    'dir' => $dir, 'state' => $state, 'state_out' => $state_out, 'target' => $target, 'var' => $var, 'var_file' => $var_file)
  $new_state = { 'dir' => $dir, 'state' => $state_out.lest || { $state } }
  if $return_output {
    return run_task('terraform::output', 'localhost', $new_state).first.value
  }
  return $result
}
