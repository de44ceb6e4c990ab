# shellcheck shell=sh
# Runs the task $2 with the Ruby that it asks for ($1), or else with the agent's.
rv_task=$2
# shellcheck disable=SC2317 # find_ruby calls it.
start() { rv_exec "$1" "$rv_task"; }
find_ruby start "$1"
echo "This task needs Ruby, and none was found. Install the Puppet agent (apply-prep does), or set interpreters for .rb." >&2
exit 127
