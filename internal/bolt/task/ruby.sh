# shellcheck shell=sh
# Runs the task $2 with the Ruby that it asks for ($1), or else with the agent's.
for ruby in "$1" /opt/puppetlabs/puppet/bin/ruby ruby; do
  if command -v "$ruby" >/dev/null 2>&1; then exec "$ruby" "$2"; fi
done
echo "This task needs Ruby, and none was found. Install the Puppet agent (apply-prep does), or set interpreters for .rb." >&2
exit 127
