#!/bin/sh
# change.sh RUN SECONDS [STEP]. Its line names the target: the host, the user, and who ran sudo.
/witness/note "$1" "${3:-command}" "$(uname -n)-$(id -un)${SUDO_USER:+-by-$SUDO_USER}"
seq 1 500
sleep "$2"
seq 501 1000
exit 0
