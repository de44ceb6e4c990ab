# shellcheck shell=sh
# usage: launch PROGRAM [INTERPRETER...]
# The program is told of the other Rubies, and moves on to the next if it finds no Puppet.
program=$RIVET_CACHE/$1
shift
if [ $# -gt 0 ]; then
  command -v "$1" >/dev/null && exec "$@" "$program"
  echo "rivet-no-ruby:$1" >&2
  exit 127
fi
# shellcheck disable=SC2317 # find_ruby calls it.
start() { exec "$1" --disable-gems "$program" "$@"; }
find_ruby start
echo rivet-no-ruby: >&2
exit 127
