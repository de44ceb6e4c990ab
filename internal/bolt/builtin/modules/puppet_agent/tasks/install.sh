#!/bin/sh
# The puppet_agent hook, as a task. Rivet gives it the hook's settings.

[ "${HOOK_NOOP:?}" = true ] || exec sh "${0%/*}/../files/rivet/vendor.sh"

# shellcheck source=internal/bolt/builtin/shared/common.sh
. "${0%/*}/../files/rivet/common.sh"

stop_if_installed "${HOOK_VERSION:-}"
succeed "Would install ${HOOK_PACKAGE:?} from ${HOOK_COLLECTION:?}."
