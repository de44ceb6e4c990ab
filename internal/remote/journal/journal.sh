# shellcheck shell=sh disable=SC2034,SC2154,SC3067
# The journal, as Rivet's shell on the target uses it. Rivet defines say and must, loads runner.sh,
# and calls these functions. (test -O is not POSIX, but dash, bash, BusyBox, ksh and zsh all have it.)

# A shell finds these once.
rv_uid='' rv_boot=''
# The emptied files that rv_sweep is to remove.
rv_spent=''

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
rv_again() {
  [ . -ef "$PWD" ] && [ "$(rv_settings)" = "$rv_login" ] && return
  rv_sweep
  exit 1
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

rv_executable() {
  [ -x "$1" ] || { echo "$1 cannot be run, as its file system is mounted noexec. Set tmpdir to another."; return 1; }
}

rv_handover() {
  # shellcheck disable=SC2016
  printf '%s\n' "$rv_say" "$rv_library" '{ read -r rv_op; read -r rv_home; read -r rv_boot; read -r rv_umask; } <<\END' \
    "$rv_op" "$rv_home" "$rv_boot" "$rv_umask" END "$1"
}

rv_can_detach() {
  command -v setsid >/dev/null || command -v perl >/dev/null || { echo "Rivet needs setsid or perl. Install either."; return 1; }
}

# rv_launch SCRIPT: run SCRIPT, which ends in rv_run, in a session of its own, and return. It must not be
# a background job, whose children could never hear SIGINT. BusyBox's setsid refuses -f with status 1,
# and there a second setsid finds itself a leader, and so forks.
rv_launch() {
  rv_staged=''
  if command -v setsid >/dev/null; then
    rv_handover "$1" | setsid -f /bin/sh || { [ $? = 1 ] && rv_handover "$1" | setsid setsid /bin/sh; }
  else
    rv_handover "$1" | perl -MPOSIX -e 'fork and exit; setsid; exec "/bin/sh"'
  fi || say wake
}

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

# The functions that release an operation go by its last status.
rv_remove() { rm -rf "$@" "$rv_op.out" "$rv_op.err" "$rv_op.room" "$rv_op.code" "$rv_op.tty" ${rv_files:+"$rv_files"}; }

# The claim stays, so that a late attempt finds it.
rv_collect() { rv_append collected && rv_remove; }

rv_forget() { rv_remove "$rv_op"; }

# rv_collect for a shell that serves many jobs. Emptying a file takes no process, so one rm serves a batch.
rv_retire() {
  if [ -z "$rv_whole" ] || [ -n "$rv_files" ]; then
    rv_collect
  elif rv_append collected; then
    for rv_kind in out err code tty; do
      [ ! -s "$rv_op.$rv_kind" ] || true >"$rv_op.$rv_kind"
      [ ! -e "$rv_op.$rv_kind" ] || rv_spent="$rv_spent $rv_id.$rv_kind"
    done
    [ ${#rv_spent} -lt 2000 ] || rv_sweep
  fi
}

rv_sweep() {
  # shellcheck disable=SC2086
  [ -z "$rv_spent" ] || (cd "$rv_home/journal" && exec rm -f -- $rv_spent)
  rv_spent=''
}

rv_prune() {
  find "$rv_home/journal" -type f -mtime +14 -exec rm -f {} +
  find "$rv_home/cache" -mindepth 1 -maxdepth 1 -mtime +30 -exec rm -rf {} +
}
