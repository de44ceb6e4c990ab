# shellcheck shell=bash disable=SC2154 # scripts/lab sets dir
# Starting, finding and ending the lab's processes.

clean_env=(env -i PATH=/usr/sbin:/usr/bin LANG=C.UTF-8 DEBIAN_FRONTEND=noninteractive)

# A process is recorded with its start time, so a reused pid is never taken for ours.
started() {
  local stat fields
  { read -r stat <"/proc/$1/stat"; } 2>/dev/null || return 0
  read -ra fields <<<"${stat##*) }"
  [[ ${fields[0]} == Z ]] || echo "${fields[19]}"
}

live_pid() { # NAME
  local pid since
  { read -r pid since <"$dir/run/$1.pid"; } 2>/dev/null &&
    [[ -n $since && $(started "$pid") == "$since" ]] && echo "$pid"
}

spawn() { # NAME CMD...
  : >"$dir/run/$1.log"
  setsid "${clean_env[@]}" "${@:2}" </dev/null >>"$dir/run/$1.log" 2>&1 3>&- &
  echo "$! $(started $!)" >"$dir/run/$1.pid"
  disown
}

await() { # NAME PATTERN: wait for PATTERN in NAME's log
  for _ in {1..2400}; do
    grep -qs "$2" "$dir/run/$1.log" && return
    live_pid "$1" >/dev/null || break
    sleep 0.05
  done
  die "$1 did not start: $(cat "$dir/run/$1.log")"
}

await_exit() { # NAME
  for _ in {1..600}; do
    live_pid "$1" >/dev/null || return 0
    sleep 0.05
  done
  die "$1 did not stop"
}

# A host's recorded process is unshare. Its only child is the host's init.
init_pid() { # HOST
  local pid init
  pid=$(live_pid "$1") && init=$(pgrep -P "$pid") && echo "$init"
}

# Killing init ends everything on the host; unshare exits once that is over.
power_off() { # HOST
  local pid
  if pid=$(init_pid "$1") || pid=$(live_pid "$1"); then kill -KILL "$pid" 2>/dev/null || true; fi
}

# Ends the controller and whatever `lab exec` left running there.
stop_controller() {
  local pid network process members=()
  pid=$(live_pid controller) || return 0
  network=/proc/$pid/ns/net
  # Until it says it is ready, the controller may still share this machine's network.
  if grep -qsx ready "$dir/run/controller.log" && [[ ! $network -ef /proc/$$/ns/net ]]; then
    for process in /proc/[0-9]*; do
      if [[ $process/ns/net -ef $network ]]; then members+=("${process#/proc/}"); fi
    done
  fi
  kill -KILL "$pid" "${members[@]}" 2>/dev/null || true
}
