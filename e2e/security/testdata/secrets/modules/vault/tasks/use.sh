#!/bin/sh
# The pause gives the sampling of process lists a look at the whole chain that started this.
sleep 1
digest=$(printf %s "$PT_token" | sha256sum | cut -d' ' -f1)
printf '{"user": "%s", "digest": "%s", "_sensitive": {"reply": "%s"}}' "$(id -un)" "$digest" "$PT_reply"
exit "$PT_status"
