# @summary Gather facts, and add them to the targets.
# @param targets The hosts to ask.
plan facts(TargetSpec $targets) {
  $gathered = run_task('facts', $targets, '_catch_errors' => true)
  $gathered.ok_set.each |$result| { $result.target.add_facts($result.value) }
  return $gathered
}
