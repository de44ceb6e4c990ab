#!/bin/sh
# shellcheck disable=SC2317 # functions are passed by name
# The `package` hook: installs the agent that the distribution ships.

# shellcheck source=internal/bolt/builtin/shared/common.sh
. "${0%/*}/common.sh"

# choose TEST NAME...: sets package to the hook's, or else to the first NAME, that passes TEST.
choose() {
  offered=$1
  shift
  [ -z "${HOOK_PACKAGE:-}" ] || set -- "$HOOK_PACKAGE"
  tried=$*
  for package; do
    if "$offered" "$package"; then return 0; fi
  done
  return 1
}

not_offered() {
  fail "The repositories of $os_name offer none of these packages: $tried. ${1:-}Name another with the hook's package parameter, or use the puppet_agent or openvox_bootstrap hook."
}

apt_offers() { apt-cache policy "$1" 2>/dev/null | grep -q 'Candidate: [^(]'; }
rpm_offers() { rpm_manager -q list "$1"; }
zypper_offers() { persist zypper --non-interactive search --match-exact "$1"; }
apk_offers() { [ -n "$(apk search --exact "$1" 2>/dev/null)" ]; }

with_apt() {
  set -- puppet-agent openvox-agent puppet
  if choose apt_offers "$@" && apt_install "$package"; then return 0; fi
  # A new machine's package lists are missing or stale. One broken source must not stop the rest.
  say "Updating the package lists."
  persist apt-get update || true
  choose apt_offers "$@" || not_offered "$(grep -E '^(E|W):' "$log" | head -n 1 | sed 's|://[^/ ]*@|://|g; s/$/ /')"
  apt_install "$package"
}

with_rpm() {
  rpm_manager makecache || return 1
  choose rpm_offers puppet puppet-agent openvox-agent || not_offered "On Enterprise Linux, the agent is in EPEL. "
  rpm_manager install "$package"
}

with_zypper() {
  choose zypper_offers puppet rubygem-puppet puppet-agent openvox-agent || not_offered
  zypper_install "$package"
}

with_apk() {
  persist apk update || return 1
  choose apk_offers puppet openvox || not_offered
  persist apk add "$package"
}

stop_if_installed ''
require_root
read_os
say "Installing the Puppet agent of $os_name."
if has apt-get; then
  with_apt
elif has dnf || has yum; then
  with_rpm
elif has zypper; then
  with_zypper
elif has apk; then
  with_apk
else
  fail "$os_name has none of apt-get, dnf, yum, zypper and apk. Install the agent with a task hook."
fi || fail_with_log "Could not install the Puppet agent of $os_name."

has puppet || fail "The package $package is installed, but it has no puppet command."
[ "${HOOK_STOP_SERVICE:-}" != true ] || stop_service puppet
succeed "Installed $package."
