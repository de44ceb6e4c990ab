# @summary Name the operating system of each target that answers.
# @param targets The hosts to ask.
plan facts::info(TargetSpec $targets) {
  $answers = run_task('facts', $targets, '_catch_errors' => true).ok_set
  $lines = $answers.map |$result| {
    $os = $result['os']
    sprintf('%s: %s %s (%s)', $result.target.name, $os['name'], $os['release']['full'], $os['family'])
  }
  return $lines
}
