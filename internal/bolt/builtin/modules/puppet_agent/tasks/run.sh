#!/bin/sh

# The agent keeps the caller's locale, which common.sh replaces.
locale=${LC_ALL:-}
# shellcheck source=internal/bolt/builtin/shared/common.sh
. "${0%/*}/../files/rivet/common.sh"

has puppet || fail "This host has no Puppet agent. Install one with apply_prep, or the task puppet_agent::install."
set -- agent --onetime --no-daemonize --no-usecacheonfailure --no-splay --verbose --color=false --detailed-exitcodes
[ "${PT_environment:-null}" = null ] || set -- "$@" "--environment=$PT_environment"
[ "${PT_noop:-}" != true ] || set -- "$@" --noop

code=0
LC_ALL=$locale puppet "$@" >"$log" 2>&1 </dev/null || code=$?
case $code in
0 | 2) printf '{"exitcode":%s,"_output":%s}\n' "$code" "$(json_string "$(cat "$log")")" ;;
*) fail_with_log "The Puppet run failed with exit code $code." ;;
esac
