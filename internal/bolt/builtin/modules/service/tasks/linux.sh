#!/bin/sh

# shellcheck source=internal/bolt/builtin/shared/common.sh
. "${0%/*}/../files/rivet/common.sh"

action=${PT_action:?} name=${PT_name:?}
[ "${PT_provider:-null}" = null ] || fail "A provider needs Puppet. Give the target the puppet-agent feature, or leave provider out."
case $name in -* | */*) fail "$name is not the name of a service." ;; esac

change() { "$@" >"$log" 2>&1 </dev/null || fail_with_log "Could not $action the service $name."; }

with_systemd() {
  [ "$action" = status ] || change systemctl "$action" "$name"
  systemctl show -p MainPID -p LoadState -p ActiveState "$name" >"$log" 2>&1 || fail_with_log "Could not look at the service $name."
  status=$(paste -s -d , "$log")
  enabled=$(systemctl is-enabled "$name" 2>/dev/null || true)
}

# `service` gives the script a clean environment.
init_script() { if has service; then service "$name" "$1"; else "/etc/init.d/$name" "$1"; fi; }

at_boot() { # WORD for update-rc.d, chkconfig and rc-update
  if has update-rc.d; then
    update-rc.d "$name" defaults && update-rc.d "$name" "$1"
  elif has chkconfig; then
    chkconfig "$name" "$2"
  else
    rc-update "$3" "$name"
  fi
}

with_init() {
  [ -x "/etc/init.d/$name" ] || fail "There is no service $name: systemd is not running, and /etc/init.d has no such script."
  case $action in
  enable) change at_boot enable on add ;;
  disable) change at_boot disable off del ;;
  start | stop | restart) change init_script "$action" ;;
  esac
  status=stopped enabled=disabled
  ! init_script status >/dev/null 2>&1 </dev/null || status=running
  for link in /etc/rc[2-5].d/S[0-9][0-9]"$name" /etc/runlevels/*/"$name"; do
    [ ! -e "$link" ] || enabled=enabled
  done
}

if [ -d /run/systemd/system ]; then with_systemd; else with_init; fi
case $action in
status) object status "$status" enabled "$enabled" ;;
enable | disable) object enabled "$enabled" ;;
*) object status "$status" ;;
esac
