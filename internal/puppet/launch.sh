#!/bin/sh
# usage: launch PROGRAM [INTERPRETER...]
# Lists likely Rubies without starting any. The program moves on to the next if it finds no Puppet.
program=$RIVET_CACHE/$1
shift
if [ $# -gt 0 ]; then
  command -v "$1" >/dev/null && exec "$@" "$program"
  echo "rivet-no-ruby:$1" >&2
  exit 127
fi
for puppet in "$(command -v puppet)" /usr/local/bin/puppet /usr/bin/puppet; do
  [ -r "$puppet" ] || continue
  read -r ruby rest <"$puppet"
  ruby=${ruby#??}
  ruby=${ruby:-${rest%% *}}
  case $ruby in /*/ruby*) set -- "$@" "$ruby" ;; esac
done
set -- /opt/puppetlabs/puppet/bin/ruby "$@" "$(command -v ruby)" /usr/local/bin/ruby /usr/bin/ruby
for ruby; do
  [ -x "$ruby" ] && exec "$ruby" "$program" "$@"
done
echo rivet-no-ruby: >&2
exit 127
