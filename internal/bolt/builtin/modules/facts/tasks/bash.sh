#!/bin/sh
# Other modules' tasks ship this file alone, by this name, and call it with `platform` or `release`.

PATH=$PATH:/usr/local/bin:/usr/bin:/opt/puppetlabs/bin

if [ $# = 0 ]; then
  # Only Puppet finds the facts that its modules have brought.
  for gather in 'puppet facts show --show-legacy --render-as json' 'facter --json --show-legacy' 'facter --json'; do
    if command -v "${gather%% *}" >/dev/null && facts=$($gather </dev/null); then
      case $facts in '{'*'"kernel"'*) printf '%s\n' "$facts" && exit ;; esac
    fi
  done
fi

ID='' ID_LIKE='' VERSION_ID='' VERSION_CODENAME=''
for file in /etc/os-release /usr/lib/os-release; do
  # shellcheck disable=SC1090
  [ -r "$file" ] && . "$file" && break
done

release=${VERSION_ID:-$(uname -r)}
case $ID in
almalinux) name=AlmaLinux ;;
amzn) name=Amazon ;;
arch) name=Archlinux ;;
centos) name=CentOS ;;
ol) name=OracleLinux ;;
opensuse*) name=OpenSuSE ;;
rhel) name=RedHat ;;
sles*) name=SLES ;;
'') name=$(uname -s) ;;
*) name=$(printf %.1s "$ID" | tr '[:lower:]' '[:upper:]')${ID#?} ;;
esac
case " $ID $ID_LIKE " in
*" debian "* | *" ubuntu "*) family=Debian ;;
*" rhel "* | *" fedora "* | *" centos "*) family=RedHat ;;
*suse* | " sles"*) family=Suse ;;
*) family=$name ;;
esac
[ "$ID" != debian ] || [ ! -r /etc/debian_version ] || read -r release </etc/debian_version

case ${1:-} in
platform) exec echo "$name" ;;
release) exec echo "$release" ;;
esac

text() { printf '"%s"' "$(printf %s "$1" | tr -cd ' -~' | sed 's/[\\"]/\\&/g')"; }

major=${release%%.*} minor=$(printf '%s\n' "$release" | cut -s -d . -f 2)
if [ "$ID" = ubuntu ]; then major=$release minor=''; fi
printf '{"os":{"name":%s,"family":%s,"distro":{"codename":%s},"release":{"full":%s,"major":%s,"minor":%s}}}\n' \
  "$(text "$name")" "$(text "$family")" "$(text "$VERSION_CODENAME")" "$(text "$release")" "$(text "$major")" "$(text "$minor")"
