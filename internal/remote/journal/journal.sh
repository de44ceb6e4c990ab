# shellcheck shell=sh disable=SC2154,SC3067
# The journal's half on the target. Rivet defines say and must, and calls these functions.
# (test -O is not POSIX, but dash, bash, BusyBox, ksh and zsh all have it.)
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

# A shell finds these once.
rv_uid='' rv_boot=''

rv_trusted() {
  if [ -L "$1" ] || [ ! -O "$1" ]; then
    echo "$1 is a link or belongs to another user, so Rivet will not use it. Remove it."
    return 1
  fi
}

rv_private() { { [ -d "$1" ] || mkdir -p "$1"; } && rv_trusted "$1"; }

rv_find_uid() {
  while read -r rv_kind rv_rest rv_uid rv_rest; do
    [ "$rv_kind" != Uid: ] || return 0
  done </proc/self/status
  rv_uid=$(id -u)
}

# rv_search TEST: go through this user's private directories, the most lasting first, until TEST
# accepts one. It returns 1 to go on, and 2 to give up.
rv_search() {
  rv_test=$1
  if [ -n "$rv_given" ]; then
    set -- "$rv_given"
  else
    set --
    [ ! -O "${HOME:-/nonexistent}" ] || set -- "$HOME/.rivet-state"
    [ -n "$rv_uid" ] || rv_find_uid
    for rv_path in /var/tmp "$rv_tmpdir" /tmp /dev/shm; do
      [ ! -d "$rv_path" ] || set -- "$@" "$rv_path/rivet-state-$rv_uid"
    done
  fi
  for rv_home; do
    rv_op=$rv_home/journal/$rv_id
    "$rv_test" && return
    [ $? = 1 ] || break
  done
  rv_op=''
  return 1
}

rv_holds() { [ -s "$rv_op" ] && rv_trusted "$rv_home" && rv_trusted "$rv_home/journal"; }

# kern.boottime moves when the clock is set. macOS names each boot, and the BSDs write a file once in each.
rv_other_boot() { sysctl -n kern.bootsessionuuid || stat -f %m /var/run/dmesg.boot || sysctl -n kern.boottime; }

# rv_open ID HOME TMPDIR: find the operation, wherever there was room when it was claimed.
rv_open() {
  [ -n "$rv_umask" ] || rv_umask=$(umask)
  umask 077
  rv_id=$1 rv_given=$2 rv_tmpdir=$3
  rv_search rv_holds >/dev/null
  [ -n "$rv_boot" ] || read -r rv_boot </proc/sys/kernel/random/boot_id || rv_boot=$(rv_other_boot | tr -cd 0-9A-F)
  must EXEC_ERROR rv_can_detach
}

# What a login, sudo and a login shell read, for a subshell to print. A kept shell serves only while
# that is as it was.
rv_settings() {
  exec cat /etc/passwd /etc/group /etc/environment /etc/default/locale /etc/security/limits.conf /etc/security/limits.d/* \
    /etc/sudoers /etc/sudoers.d/* /etc/bashrc /etc/bash.bashrc /etc/profile.d/* /etc/zshenv /etc/zsh/zshenv \
    ~/.bashrc ~/.zshenv ~/.cshrc ~/.tcshrc ~/.config/fish/config.fish ~/.ssh/environment ~/.ssh/rc
}

# shellcheck disable=SC3013 # Every sh has -ef.
rv_again() { [ . -ef "$PWD" ] && [ "$(rv_settings)" = "$rv_login" ] || exit; }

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

# The start time that ps gives is a date, which tells boots apart by itself.
rv_running() {
  rv_identify "$rv_pid" && { [ "$rv_found" = "$rv_identity" ] || { [ ! -r /proc/self/stat ] && [ "$rv_started" = "${rv_identity#*/}" ]; }; }
}

# A pump sleeps only when its pipe is empty.
rv_drained() {
  # shellcheck disable=SC2086
  set -- $rv_pumps
  [ $# = 2 ] || return
  for rv_pump; do
    if [ -r /proc/self/stat ]; then
      rv_stat "$rv_pump" || continue
    else
      rv_doing=$(ps -o state= -p "$rv_pump") || continue
    fi
    case $rv_doing in [SI]*) ;; *) return 1 ;; esac
  done
}

rv_status() {
  rv_read
  if [ -n "$rv_owner" ] && [ -z "$rv_whole" ]; then
    rv_state=running
    if ! rv_running; then
      # It may have ended since the first read.
      rv_state=vanished
      rv_read
      [ -z "$rv_exit" ] || rv_state=exited
    elif [ -n "$rv_exit" ] && rv_drained; then
      rv_state=lingering
    fi
  elif [ -n "$rv_exit" ]; then
    rv_state=exited
  elif [ -n "$rv_stop" ]; then
    rv_state=withdrawn
  else
    rv_state=claimed
  fi
  [ -z "$rv_collected" ] || rv_state=collected
  [ -z "$rv_helper" ] || say helper "$rv_helper"
  say status "$rv_state,$rv_token,$rv_boot,$rv_pid,$rv_exit,$rv_stop,$rv_full"
}

# A directory that is full or read-only is passed over. One that was planted is reported.
rv_stake() {
  for rv_path in "$rv_home" "$rv_home/journal"; do
    [ -d "$rv_path" ] || mkdir -p "$rv_path" || return 1
    rv_trusted "$rv_path" >/dev/null || must TMPDIR_ERROR rv_trusted "$rv_path" || return 2
  done
  rv_append claim "$rv_offer"
}

# rv_claim TOKEN
rv_claim() {
  rv_offer=$1
  rv_read
  if [ -z "$rv_op" ]; then
    must WRITE_ERROR rv_search rv_stake || return
  elif [ -z "$rv_token" ]; then
    must WRITE_ERROR rv_stake || return
  fi
  case $rv_home in "$rv_given" | "$HOME/.rivet-state" | /var/tmp/*) ;; *) say volatile "$rv_home" ;; esac
  rv_status
}

# rv_missing NAME...: say which files the cache lacks.
rv_missing() {
  must TMPDIR_ERROR rv_private "$rv_home/cache" || return
  (cd "$rv_home/cache" && exec touch -c -- "$@") 2>/dev/null
  for rv_name; do
    { [ -f "$rv_home/cache/$rv_name" ] && [ -O "$rv_home/cache/$rv_name" ]; } || say missing "$rv_name"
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
# whose children could never hear SIGINT. Without -f, a second setsid finds itself a leader, and so forks.
rv_detach() {
  if command -v setsid >/dev/null; then
    setsid -f /bin/sh || exec setsid setsid /bin/sh
  else
    exec perl -MPOSIX -e 'fork and exit; setsid; exec "/bin/sh"'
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

# rv_run ATTEMPT DIRECTORY TOKEN BLOCKS: in the detached shell, run rv_job if this attempt is the
# first, and the claim is still the one that the controller confirmed.
rv_run() {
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

# rv_poll STDOUT_OFFSET STDERR_OFFSET STDOUT_SIZE STDERR_SIZE. The status comes first: once it says
# that the job has ended, the output after it is whole, unless the spools were removed meanwhile.
# Another attempt marks or removes the record before it does that, so a second status overrules it.
rv_poll() {
  rv_status
  rv_before=$rv_token$rv_collected
  rv_tail out "$1" "$3"
  rv_tail err "$2" "$4"
  { [ -e "$rv_op.out" ] && [ -e "$rv_op.err" ]; } || say unspooled
  rv_read
  [ "$rv_token$rv_collected" = "$rv_before" ] || rv_status
}

rv_tail() {
  say "$1"
  [ "$3" = 0 ] || [ ! -s "$rv_op.$1" ] || tail -c "+$(($2 + 1))" "$rv_op.$1" | head -c "$3"
}

# rv_trim STREAM SIZE: drop output that will never be read. A job that the first release started
# writes straight to its spools, and nothing else bounds them.
rv_trim() { [ "$(wc -c <"$rv_op.$1")" -le "$2" ] || dd if=/dev/null of="$rv_op.$1" bs=1 seek="$2"; }

# rv_interrupt REASON: one SIGINT, however often it is asked for.
rv_interrupt() {
  rv_read
  [ -z "$rv_stop" ] || return 0
  rv_append stop "$1" && rv_read && rv_running && kill -s INT -- "-$rv_pid"
}

# Lists live processes as PID PARENT GROUP SESSION. Not every ps knows the last.
rv_processes() {
  say processes
  if [ -r /proc/self/stat ]; then
    for rv_path in /proc/[0-9]*; do
      ! rv_stat "${rv_path#/proc/}" || echo "${rv_path#/proc/} $rv_parent $rv_group $rv_session"
    done
  else
    ps -A -o pid= -o ppid= -o pgid= -o sid= || ps -A -o pid= -o ppid= -o pgid=
  fi
}

rv_remove() { rm -rf "$@" "$rv_op.out" "$rv_op.err" "$rv_op.room" "$rv_op.code" "$rv_op.tty" ${rv_files:+"$rv_files"}; }

# The claim stays, so that a late attempt finds it.
rv_collect() {
  rv_read
  rv_append collected && rv_remove
}

rv_forget() {
  rv_read
  rv_remove "$rv_op"
}

rv_prune() {
  find "$rv_home/journal" -type f -mtime +14 -exec rm -f {} +
  find "$rv_home/cache" -mindepth 1 -maxdepth 1 -mtime +30 -exec rm -rf {} +
}
