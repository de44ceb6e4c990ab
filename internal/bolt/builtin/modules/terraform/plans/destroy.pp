# @summary Destroy what a Terraform configuration made, without asking.
# @param dir The directory of the configuration, relative to the project.
# @param state The state file, relative to dir.
# @param state_out Where the new state goes, relative to dir.
# @param target Addresses to limit the work to.
# @param var Variables' values.
# @param var_file Files of variables, relative to dir.
plan terraform::destroy(
  Optional[String[1]] $dir = undef,
  Optional[String[1]] $state = undef,
  Optional[String[1]] $state_out = undef,
  Optional[Variant[String[1], Array[String[1]]]] $target = undef,
  Optional[Hash] $var = undef,
  Optional[Variant[String[1], Array[String[1]]]] $var_file = undef,
) {
  $result = run_task('terraform::destroy', 'localhost',
    'dir' => $dir, 'state' => $state, 'state_out' => $state_out, 'target' => $target, 'var' => $var, 'var_file' => $var_file)
  return $result
}
