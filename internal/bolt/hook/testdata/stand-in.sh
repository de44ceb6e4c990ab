#!/bin/sh
# Stands in for curl and for the package managers of other distributions, and records each call.
name=${0##*/}
repo=/etc/yum.repos.d/release.repo

case $name in
curl)
  url=$(sed 's/^url = "\(.*\)"$/\1/')
  echo "GET $url" >>/tmp/calls
  exit
  ;;
uname) echo x86_64 && exit ;;
rpm) [ "$1" = --import ] && echo "rpm $1" >>/tmp/calls && exit; [ "$1" = -qpl ] && echo "$repo"; exit ;;
esac

echo "$name $*" | sed 's|/tmp/rivet-[a-z0-9]*/||' >>/tmp/calls
if rm /tmp/locked 2>/dev/null; then
  echo 'Another app is currently holding the yum lock; exiting as configured by exit_on_lock'
  exit 1
fi
case $* in
*release.rpm)
  mkdir -p "${repo%/*}"
  # shellcheck disable=SC2016
  printf '%s\n' '[puppet8]' 'baseurl=https://yum-puppetcore.puppet.com/puppet8/el/9/$basearch' '#username=' '#password=' >"$repo"
  ;;
search*) echo puppet-8 ;;
*install* | add*) ln -sf /bin/true /opt/stand-in/puppet ;;
esac
