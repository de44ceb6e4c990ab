#!/bin/sh
# shellcheck disable=SC2086,SC2317 # options are split into words; functions are called by name

# shellcheck source=internal/bolt/builtin/shared/common.sh
. "${0%/*}/../files/rivet/common.sh"
set -f

action=${PT_action:?} name=${PT_name:?} version=${PT_version:-} options=${PT_manager_options:-}
HOOK_LOCK_TIMEOUT=300 HOOK_RETRY=2 lock_advice='Let it finish, and try again.'
# A parameter that is null arrives as that word.
[ "$version" != null ] || version=''
[ "$options" != null ] || options=''
[ "${PT_provider:-null}" = null ] || fail "A provider needs Puppet. Give the target the puppet-agent feature, or leave provider out."
case $name in -*) fail "$name is not the name of a package." ;; esac

apt_version() { dpkg-query -Wf '${db:Status-Status} ${Version}\n' "$name" 2>/dev/null | sed -n 's/^installed //p' | head -n 1; }
apt_latest() { apt-cache policy "$name" 2>/dev/null | sed -n 's/^ *Candidate: \([^(].*\)/\1/p' | head -n 1; }
apt_add() { persist apt-get install -y -o Dpkg::Options::=--force-confold ${version:+--allow-downgrades} $options "$name${version:+=$version}"; }
apt_upgrade() { apt_add; }
apt_remove() { persist apt-get remove -y $options "$name"; }

rpm_version() { ! rpm -q "$name" >/dev/null 2>&1 || rpm -q --qf '%{VERSION}-%{RELEASE}\n' "$name" | tail -n 1; }
rpm_add() { rpm_manager install $options "$name${version:+-$version}"; }
rpm_upgrade() { rpm_manager upgrade $options "$name${version:+-$version}"; }
rpm_remove() { rpm_manager remove $options "$name"; }

zypper_version() { rpm_version; }
zypper_add() { zypper_install ${version:+--oldpackage} $options "$name${version:+=$version}"; }
zypper_upgrade() { zypper_add; }
zypper_remove() { persist zypper --non-interactive remove $options "$name"; }

apk_version() { awk -v name="P:$name" '$0 == name { found = 1 } found && sub(/^V:/, "") { print; exit }' /lib/apk/db/installed; }
apk_add() { persist apk add $options "$name${version:+=$version}"; }
apk_upgrade() { persist apk add --upgrade $options "$name${version:+=$version}"; }
apk_remove() { persist apk del $options "$name"; }

if has apt-get; then
  manager=apt
elif has dnf || has yum; then
  manager=rpm
elif has zypper; then
  manager=zypper
elif has apk; then
  manager=apk
else
  fail "This host has none of apt-get, dnf, yum, zypper and apk. With the puppet-agent feature, the task uses Puppet's providers."
fi

change() { "${manager}_$1" || fail_with_log "Could not $action the package $name."; }

before=$("${manager}_version")
case $action:$before in
status:* | uninstall:) ;;
uninstall:*) change remove ;;
install: | upgrade:) change add ;;
install:*) [ "${version:-$before}" = "$before" ] || change add ;;
upgrade:*) change upgrade ;;
esac

now=$("${manager}_version") latest=''
case $action:$now in
status: | uninstall:) object status uninstalled ;;
uninstall:*) fail "$name is still installed." ;;
*:) fail "The package manager ended well, but $name is not installed. Is it another package's alias?" ;;
upgrade:*) object status installed old_version "$before" version "$now" ;;
*)
  [ "$action $manager" != "status apt" ] || latest=$(apt_latest)
  object status installed version "$now" latest "$latest"
  ;;
esac
