# shellcheck shell=sh disable=SC2034 # the scripts read these variables
# What the built-in hooks and tasks share. Progress goes to stderr, the result to stdout.

set -eu
umask 022
export LC_ALL=C DEBIAN_FRONTEND=noninteractive
PATH=$PATH:/usr/local/sbin:/usr/local/bin:/usr/sbin:/usr/bin:/sbin:/bin:/opt/puppetlabs/bin

work=$(cd "${0%/*}" && pwd)
# The output of the last command that `persist` ran.
log=$work/log

has() { command -v "$1" >/dev/null 2>&1; }
say() { printf '%s\n' "$*" >&2; }

json_string() {
  printf '"'
  printf '%s\n' "$1" | tr -cd '\n -~' | sed 's/[\\"]/\\&/g; $!s/$/\\n/' | tr -d '\n'
  printf '"'
}

succeed() {
  printf '{"_output":%s}\n' "$(json_string "$1")"
  exit 0
}

# object NAME VALUE...: prints a JSON object of strings, without those that are empty.
object() {
  separator=''
  printf '{'
  while [ $# -gt 0 ]; do
    if [ -n "$2" ]; then
      printf '%s"%s":%s' "$separator" "$1" "$(json_string "$2")"
      separator=,
    fi
    shift 2
  done
  printf '}\n'
}

fail() {
  printf '{"_error":{"kind":"puppetlabs.tasks/task-error","issue_code":"TASK_ERROR",'
  printf '"msg":%s,"details":{"exit_code":1}}}\n' "$(json_string "$1")"
  exit 1
}

fail_with_log() {
  fail "$1
$(grep . "$log" | tail -n 6 | sed 's|://[^/ ]*@|://|g')"
}

installed_version() {
  cat /opt/puppetlabs/puppet/VERSION 2>/dev/null || puppet --version 2>/dev/null || true
}

# Needs neither root nor the network, and starts Ruby only if a version must be compared.
stop_if_installed() { # VERSION, or empty for any
  [ -s /opt/puppetlabs/puppet/VERSION ] || has puppet || return 0
  if [ -z "$1" ] || [ "${1%%-*}" = "$(installed_version)" ]; then
    succeed "The Puppet agent is already installed."
  fi
}

require_root() {
  [ "$(id -u)" = 0 ] ||
    fail "Installing the Puppet agent needs root, and this is user $(id -un). Add --run-as root, or set run-as in the inventory."
}

# Sets os_name and the variables of os-release(5).
read_os() {
  ID='' ID_LIKE='' VERSION_ID='' VERSION_CODENAME='' UBUNTU_CODENAME='' DEBIAN_CODENAME='' PRETTY_NAME=''
  for file in /etc/os-release /usr/lib/os-release; do
    [ -r "$file" ] || continue
    # shellcheck disable=SC1090
    . "$file"
    break
  done
  os_name=${PRETTY_NAME:-${ID:-$(uname -s)} ${VERSION_ID:-$(uname -r)}}
}

lock_advice="Let it finish, or raise the hook's lock_timeout."
locked='Could not get lock|locked by|Unable to lock database|holding the yum lock|transaction lock'
refused='40[134]  ?(Unauthorized|Forbidden|Not Found)|(Error|ERROR|error:|Status code:) 40[134]'
flaky='Temporary failure|temporary error|[Cc]ould ?n.t (resolve|connect)|[Uu]nable to (resolve|connect)|Failed to connect'
flaky="$flaky|Connection (refused|reset|failed)|[Tt]imed out|Timeout|unreachable|Empty reply|No data received|transfer closed"
flaky="$flaky|Hash Sum mismatch|(Error|ERROR|error:|Status code:| ) (429|5[0-9][0-9])"

# persist CMD...: runs CMD, waiting out package locks and trying again after network faults.
persist() {
  retries=0
  waited=0
  until "$@" >"$log" 2>&1 </dev/null; do
    if grep -Eq "$locked" "$log"; then
      [ "$waited" -lt "${HOOK_LOCK_TIMEOUT:?}" ] ||
        fail_with_log "Another program held the package lock for $HOOK_LOCK_TIMEOUT s. $lock_advice"
      [ "$waited" != 0 ] || say "Waiting for another program to release the package lock."
      waited=$((waited + 1))
      sleep 1
    elif [ "$retries" -lt "${HOOK_RETRY:?}" ] && grep -Eq "$flaky" "$log" && ! grep -Eq "$refused" "$log"; then
      retries=$((retries + 1))
      say "A download failed. Retry $retries of $HOOK_RETRY."
      sleep "$retries"
    else
      return 1
    fi
  done
}

apt_install() {
  persist apt-get install -y --no-install-recommends \
    -o Dpkg::Options::=--force-confdef -o Dpkg::Options::=--force-confold "$@"
}

# Without exit_on_lock, yum and dnf would wait for ever.
rpm_manager() {
  if has dnf; then
    persist dnf -y --setopt=exit_on_lock=true "$@"
  else
    persist yum -y --setopt=exit_on_lock=true "$@"
  fi
}

zypper_install() {
  persist zypper --non-interactive --gpg-auto-import-keys install --no-recommends "$@"
}

# stop_service NAME. Asks the init system itself: `puppet resource` would resolve every fact first.
stop_service() {
  if [ -d /run/systemd/system ]; then
    systemctl cat "$1" >/dev/null 2>&1 || return 0
    persist systemctl disable --now "$1"
  elif [ -x "/etc/init.d/$1" ]; then
    if has update-rc.d; then
      persist update-rc.d "$1" disable || true # fails if it was never enabled
    elif has chkconfig; then
      persist chkconfig "$1" off || true
    fi
    ! "/etc/init.d/$1" status >/dev/null 2>&1 || persist "/etc/init.d/$1" stop
  fi || fail_with_log "The package is installed, but its $1 service could not be stopped."
}
