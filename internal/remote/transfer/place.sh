# shellcheck shell=sh
# Usage: STAGED DESTINATION PARENT HALT. Moves STAGED as mv would, by way of a new directory HALT
# on the destination's file system: mv between file systems removes the old file before it copies.
destination=$2 parent=$3
case $destination in
[~] | [~]/*) destination=${HOME:?}${destination#?} parent=$HOME${parent#?} ;;
esac
[ ! -d "$destination" ] || parent=$destination/
halt=$parent$4
mkdir -m 700 -- "$halt" || exit
trap 'rm -rf -- "$halt"' EXIT
trap 'exit 1' HUP INT TERM
mv -f -- "$1" "$halt/" && mv -f -- "$halt/${1##*/}" "$destination"
