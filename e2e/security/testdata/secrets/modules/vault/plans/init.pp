# Passes its secrets through each thing that a plan can do, waits for the gate, and fails.
plan vault(Sensitive $token, String $word, String $command, String $message, String $error, String $gate) {
  $found = lookup('found')
  $going = { '_catch_errors' => true }
  $used = run_task('vault::use', 'by-key', "Use ${word}", 'token' => $token, 'reply' => Sensitive(lookup('reply'))).first
  run_command("echo ${command}; echo ${command} >&2; false", 'by-key', $going + { '_env_vars' => { 'TOKEN' => $token } })
  write_file($token, "/no/such/${found}", 'by-key', $going)
  run_command('true', 'by-key', $going + { '_run_as' => $found })
  write_file('', '/tmp/empty', 'by-key', $going + { '_run_as' => $found })
  catch_errors() || { run_task("vault::x${found}", 'by-key') }
  set_var(get_target('by-key'), 'found', $found)
  background($word) || { fail_plan($error) }
  parallelize([$found]) |$item| { run_command('true', 'by-key', $item) }
  warning("${message} ${token}")
  out::message("${message} ${token} ${used} ${used['digest']}")
  ctrl::do_until('interval' => 0.5) || { file::exists($gate) }
  fail_plan("${error} ${token}", 'rivet/engine-error', { 'found' => $found, 'token' => $token, 'reply' => $used.sensitive })
}
