# shellcheck shell=sh disable=SC2154,SC3067
# The journal's half on the target. Rivet defines say and must, and calls these functions.
# (test -O is not POSIX, but dash, bash, BusyBox, ksh and zsh all have it.)
#
# An operation is one append-only file, beside its spools ID.out and ID.err:
#
#   claim TOKEN                  the first one counts
#   start ATTEMPT PID IDENTITY   runs only if no start or stop comes before it
#   files DIRECTORY              to be removed if the runner cannot do it
#   stop REASON
#   full                         the disk was, so output may be missing
#   exit CODE | killed
#   collected
#
# Short appends are atomic, so the first line of a kind wins without any lock. They also land in
# a block that is already allocated, so a full disk does not lose the exit status.

rv_private() {
  [ -d "$1" ] || mkdir -p "$1" || return
  if [ -L "$1" ] || [ ! -O "$1" ]; then
    echo "$1 is a link or belongs to another user, so Rivet will not use it. Remove it."
    return 1
  fi
}

# rv_open ID HOME: find this user's private directory, which must outlive a reboot.
rv_open() {
  rv_umask=$(umask)
  umask 077
  if [ -n "$2" ]; then
    rv_home=$2
  elif [ -O "${HOME:-/nonexistent}" ] && [ -w "$HOME" ]; then
    rv_home=$HOME/.rivet-state
  else
    rv_home=/var/tmp/rivet-state-$(id -u)
  fi
  rv_op=$rv_home/journal/$1
  read -r rv_boot </proc/sys/kernel/random/boot_id || rv_boot=$(sysctl -n kern.boottime | tr -cd 0-9)
  must EXEC_ERROR rv_can_detach && must TMPDIR_ERROR rv_private "$rv_home" && must TMPDIR_ERROR rv_private "$rv_home/journal"
}

rv_append() {
  if [ -L "$rv_op" ] || { [ -e "$rv_op" ] && [ ! -O "$rv_op" ]; }; then
    echo "$rv_op is a link or belongs to another user, so Rivet will not use it. Remove it."
    return 1
  fi
  echo "$*" >>"$rv_op" || { echo "Could not write $rv_op. Is the disk full?"; return 1; }
}

rv_read() {
  rv_token='' rv_owner='' rv_pid='' rv_identity='' rv_files='' rv_stop='' rv_exit='' rv_collected='' rv_full=''
  [ -O "$rv_op" ] && [ ! -L "$rv_op" ] || return 0
  while read -r rv_kind rv_rest; do
    case $rv_kind in
    claim) rv_token=${rv_token:-$rv_rest} ;;
    start)
      [ -z "$rv_owner$rv_stop" ] || continue
      rv_owner=${rv_rest%% *} rv_rest=${rv_rest#* }
      rv_pid=${rv_rest%% *} rv_identity=${rv_rest#* }
      ;;
    files) rv_files=$rv_rest ;;
    stop) [ -n "$rv_exit" ] || rv_stop=${rv_stop:-$rv_rest} ;;
    exit) rv_exit=${rv_exit:-$rv_rest} rv_files='' ;;
    killed) rv_exit=${rv_exit:-137} ;;
    collected) rv_collected=yes ;;
    full) rv_full=yes ;;
    esac
  done <"$rv_op"
}

# rv_stat PID: split /proc/PID/stat, and fail for a process that has ended.
rv_stat() {
  read -r rv_fields <"/proc/$1/stat" || return
  # shellcheck disable=SC2086
  set -- ${rv_fields##*) }
  rv_parent=$2 rv_group=$3 rv_started=${20}
  [ "$1" != Z ]
}

# rv_identify PID: a process is known by its start time too, as its number may be reused.
rv_identify() {
  if [ -r /proc/self/stat ]; then
    rv_stat "$1" || return
  else
    rv_started=$(ps -o lstart= -p "$1" | tr -d ' ')
    [ -n "$rv_started" ] || return
  fi
  rv_found=$rv_boot/$rv_started
}

rv_running() { rv_identify "$rv_pid" && [ "$rv_found" = "$rv_identity" ]; }

rv_status() {
  rv_read
  if [ -n "$rv_owner" ] && [ -z "$rv_exit" ]; then
    rv_state=running
    # It may have ended since the first read.
    rv_running || { rv_state=vanished; rv_read; }
  elif [ -n "$rv_stop" ]; then
    rv_state=withdrawn
  else
    rv_state=claimed
  fi
  [ -z "$rv_exit" ] || rv_state=exited
  [ -z "$rv_collected" ] || rv_state=collected
  say status "$rv_state,$rv_token,$rv_boot,$rv_pid,$rv_exit,$rv_stop,$rv_full"
}

# rv_claim TOKEN
rv_claim() {
  rv_read
  [ -n "$rv_token" ] || must WRITE_ERROR rv_append claim "$1" || return
  rv_status
}

# rv_missing NAME...: say which files the cache lacks.
rv_missing() {
  must TMPDIR_ERROR rv_private "$rv_home/cache" || return
  for rv_name; do
    if [ -f "$rv_home/cache/$rv_name" ] && [ -O "$rv_home/cache/$rv_name" ]; then
      touch "$rv_home/cache/$rv_name"
    else
      say missing "$rv_name"
    fi
  done
}

# rv_stage DIRECTORY: make the job's directory. It goes with this shell unless the job starts.
rv_stage() {
  mkdir "$1" || { echo "Set tmpdir to a directory that this user can write to."; return 1; }
  rv_staged=$1
  trap '[ -z "$rv_staged" ] || rm -rf "$rv_staged"' EXIT
  trap exit HUP PIPE TERM
}

rv_write() { printf %s "$2" >"$1" || { echo "Could not write $1. Is the disk full?"; return 1; }; }

rv_executable() {
  [ -x "$1" ] || { echo "$1 cannot be run, as its file system is mounted noexec. Set tmpdir to another."; return 1; }
}

rv_handover() {
  # shellcheck disable=SC2016
  printf '%s\n' "$rv_library" '{ read -r rv_op; read -r rv_home; read -r rv_boot; read -r rv_umask; } <<\END' \
    "$rv_op" "$rv_home" "$rv_boot" "$rv_umask" END "$1"
}

# Starts a shell on stdin in a session of its own, and returns. It must not be a background job,
# whose children could never hear SIGINT. The second setsid finds itself a leader, and so forks.
rv_detach() {
  if command -v setsid >/dev/null; then
    setsid setsid /bin/sh
  else
    perl -MPOSIX -e 'fork and exit; setsid; exec "/bin/sh"'
  fi
}

rv_can_detach() {
  command -v setsid >/dev/null || command -v perl >/dev/null || { echo "Rivet needs setsid or perl. Install either."; return 1; }
}

# rv_launch SCRIPT: run SCRIPT, which ends in rv_run. Its stdout closes when it ends, which wakes Rivet.
rv_launch() {
  rv_staged=''
  rv_handover "$1" | rv_detach | {
    exec 3<&0
    (
      read -r rv_rest <&3
      say wake
    ) &
  }
}

# rv_run ATTEMPT DIRECTORY TOKEN: in the detached shell, run rv_job if this attempt is the first,
# and the claim is still the one that the controller confirmed.
rv_run() {
  trap : HUP INT TERM
  rv_read
  if [ "$rv_token" = "$3" ] && [ -z "$rv_owner" ] && rv_identify $$ &&
    true >>"$rv_op.out" && true >>"$rv_op.err" && rv_append start "$1" $$ "$rv_found"; then
    rv_read
  fi
  rv_code=''
  if [ "$rv_owner" = "$1" ] && [ "$rv_token" = "$3" ]; then
    [ -z "$2" ] || printf 'files %s\n' "$2" >>"$rv_op"
    rv_input | (umask "$rv_umask" && rv_job) >>"$rv_op.out" 2>>"$rv_op.err"
    rv_code=$?
    # A job may ignore that its output could not be written.
    echo >>"$rv_op.room" || rv_append full
  fi
  [ -z "$2" ] || rm -rf "$2"
  [ -z "$rv_code" ] || rv_append exit "$rv_code"
}

# rv_poll STDOUT_OFFSET STDERR_OFFSET ROOM. The status comes first: once it says that the job
# has ended, the output after it is whole.
rv_poll() {
  rv_status
  rv_tail out "$1" "$3"
  rv_tail err "$2" "$3"
}

rv_tail() {
  say "$1"
  [ ! -s "$rv_op.$1" ] || tail -c "+$(($2 + 1))" "$rv_op.$1" | head -c "$3"
}

# rv_trim STREAM SIZE: drop output that will never be read, before it fills the disk.
rv_trim() { [ "$(wc -c <"$rv_op.$1")" -le "$2" ] || dd if=/dev/null of="$rv_op.$1" bs=1 seek="$2"; }

# rv_interrupt REASON: one SIGINT, however often it is asked for.
rv_interrupt() {
  rv_read
  [ -z "$rv_stop" ] || return 0
  rv_append stop "$1" && rv_read && rv_running && kill -s INT -- "-$rv_pid"
}

# Lists live processes as PID PARENT GROUP.
rv_processes() {
  say processes
  if [ -r /proc/self/stat ]; then
    for rv_path in /proc/[0-9]*; do
      ! rv_stat "${rv_path#/proc/}" || echo "${rv_path#/proc/} $rv_parent $rv_group"
    done
  else
    ps -A -o pid= -o ppid= -o pgid=
  fi
}

# The claim stays, so that a late attempt finds it.
rv_collect() {
  rv_read
  rv_append collected
  rm -rf "$rv_op.out" "$rv_op.err" "$rv_op.room" ${rv_files:+"$rv_files"}
}

rv_forget() {
  rv_read
  rm -rf "$rv_op" "$rv_op.out" "$rv_op.err" "$rv_op.room" ${rv_files:+"$rv_files"}
}

rv_prune() {
  find "$rv_home/journal" -type f -mtime +14 -exec rm -f {} +
  find "$rv_home/cache" -mindepth 1 -maxdepth 1 -mtime +30 -exec rm -rf {} +
}
