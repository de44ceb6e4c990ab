#!/bin/sh
# change.sh RUN SECONDS. The line comes first, so that no start can go unseen. It names the target:
# the host, the user, and who ran sudo.
echo "$(uname -n)-$(id -un)${SUDO_USER:+-by-$SUDO_USER}" >>"/witness/$1"
seq 1 500
sleep "$2"
seq 501 1000
exit 0
