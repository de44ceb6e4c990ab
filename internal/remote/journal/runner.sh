# shellcheck shell=sh disable=SC2034,SC2154,SC3067
# The part of the journal that a job's detached shell needs, and parses anew for each job.
#
# An operation is one append-only file, beside its spools ID.out and ID.err:
#
#   claim TOKEN                  the first one counts
#   start ATTEMPT PID IDENTITY   runs only if no start or stop comes before it
#   files DIRECTORY              to be removed if the runner cannot do it
#   pump PID                     copies one of the job's two pipes to its spool
#   helper PID                   works for the job, in a session of its own; it looks for a stop after this
#   stop REASON
#   full                         a spool took no more, so output is missing
#   ended CODE                   the job has, but its pipes may hold more
#   exit CODE | killed           the spools are whole
#   collected
#
# Short appends are atomic, so the first line of a kind wins without any lock. They also land in
# a block that is already allocated, so a full disk does not lose the exit status.

rv_append() {
  if [ -L "$rv_op" ] || { [ -e "$rv_op" ] && [ ! -O "$rv_op" ]; }; then
    echo "$rv_op is a link or belongs to another user, so Rivet will not use it. Remove it."
    return 1
  fi
  echo "$*" >>"$rv_op" || { echo "Could not write $rv_op. Is the disk full?"; return 1; }
}

rv_read() {
  rv_token='' rv_owner='' rv_pid='' rv_identity='' rv_files='' rv_stop='' rv_exit='' rv_collected='' rv_full=''
  rv_pumps='' rv_whole='' rv_helper=''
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
    pump) rv_pumps="$rv_pumps $rv_rest" ;;
    helper) rv_helper=$rv_rest ;;
    ended) rv_exit=${rv_exit:-$rv_rest} rv_files='' rv_helper='' ;;
    exit) rv_exit=${rv_exit:-$rv_rest} rv_files='' rv_whole=yes ;;
    killed) rv_exit=${rv_exit:-137} rv_whole=yes ;;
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
  rv_doing=$1 rv_parent=$2 rv_group=$3 rv_session=$4 rv_started=${20}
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

rv_write() { printf %s "$2" >"$1" || { echo "Could not write $1. Is the disk full?"; return 1; }; }

# The detached shell keeps the stdout of the shell that launched it, only to wake Rivet.
rv_run() {
  rv_attempt "$@" >/dev/null
  say wake
}

# rv_attempt ATTEMPT DIRECTORY TOKEN BLOCKS: run rv_job if this attempt is the first, and the claim is
# still the one that the controller confirmed.
rv_attempt() {
  trap '' HUP INT TERM
  rv_read
  if [ "$rv_token" = "$3" ] && [ -z "$rv_owner" ] && rv_identify $$ &&
    true >>"$rv_op.out" && true >>"$rv_op.err" && rv_append start "$1" $$ "$rv_found"; then
    rv_read
  fi
  if [ "$rv_owner" != "$1" ] || [ "$rv_token" != "$3" ]; then
    [ -z "$2" ] || rm -rf "$2"
    return
  fi
  [ -z "$2" ] || printf 'files %s\n' "$2" >>"$rv_op"
  # The job gets pipes, since a file would be emptied by whatever opens /dev/stdout.
  { rv_work "$2" | (rv_copy err "$4"); } 4>&1 | (rv_copy out "$4")
  rv_read
  [ -z "$rv_exit" ] || [ -n "$rv_collected" ] || rv_append exit "$rv_exit"
}

# rv_work DIRECTORY: run the job, with descriptor 4 as its stdout and 1 as its stderr.
rv_work() {
  rv_fed
  rv_code=$?
  [ -z "$1" ] || rm -rf "$1"
  rv_append ended "$rv_code" >/dev/null
}

# The runner's script defines rv_fed to call this in a subshell, with the job's input.
rv_begin() {
  exec 2>&1 >&4 4>&-
  trap - HUP INT TERM
  # A signal that came before this point went unheard.
  rv_read
  [ -z "$rv_stop" ] || exit 143
  umask "$rv_umask" && rv_job
}

# rv_copy STREAM BLOCKS: spool stdin up to a size, and discard the rest, so that a writer neither
# fills the disk nor dies of a broken pipe. Unlike head, cat holds nothing back.
rv_copy() {
  trap '' XFSZ
  exec 3<&0 4>&- >/dev/null
  ulimit -f "$2"
  cat <&3 >>"$rv_op.$1" &
  rv_append pump $!
  wait $! && return
  [ ! -e "$rv_op.$1" ] || rv_append full
  exec cat
}

# rv_long SUFFIX TEXT: put code that is too long for an argument in a file.
rv_long() { (umask 077 && rv_write "$rv_op.$1" "$2" >&2) || exit 126; }
