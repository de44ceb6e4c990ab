# Changes each of the ways once, in branches. All its values but the last are the same in every run.
# The device takes no command. A call that has it gets a workflow, where the others run in their root.
plan demo(String $run, String $witness, String $change, String $seconds, Numeric $nap, Integer $laps) {
  $ways = get_targets('ways')
  $going = { '_catch_errors' => true }
  $began = Timestamp()
  $drawn = "${file::read('/proc/sys/kernel/random/uuid').chomp} at ${began.strftime('%s.%N')}"

  $first = run_command("${change} command", $ways[0, 3], $going)
  $noted = catch_errors() || { demo::note($witness, $run, $drawn, $seconds) }
  $hosts = $first.map |$result| { "${result.target.name} ${$result['stdout'].lest || { '' }.length}" }
  out::message("Napping on ${drawn}")
  ctrl::sleep($nap)

  $aside = background() || {
    ctrl::sleep(0.2)
    parallelize([$ways[3], [$ways[4], 'device']]) |$targets| { run_command("${change} aside", $targets, $going) }
  }
  $lapped = Integer[0, $laps].filter |$lap| {
    $lap > 0 and run_command("/witness/note ${run} lap lap/${lap}", get_targets('hosts')[0], $going).ok
  }
  $pairs = parallelize([5, 7, 9]) |$from| { run_command("${change} branch", $ways[$from, 2] + 'device', $going) }
  $waited = wait($aside, 3600)[0]
  $last = run_command("${change} last", $ways[11], $going)

  return({
    'succeeded' => ([$first] + $waited + $pairs + [$last]).map |$results| { $results.ok_set.names }.flatten,
    'lengths'   => $hosts,
    'laps'      => $lapped.length,
    'slept'     => Timestamp() - $began >= Timespan($nap),
    'noted'     => $noted ? { Error => $noted.kind, default => $noted },
    'drawn'     => $drawn,
  })
}
