#!/bin/sh
# shellcheck disable=SC2317 # functions are passed by name
# The puppet_agent and openvox_bootstrap hooks. A release package adds the vendor's repository,
# and the agent comes from there.

# Copied out of the environment, so that no service that a package starts inherits a secret.
apt_source=${HOOK_APT_SOURCE:?} yum_source=${HOOK_YUM_SOURCE:?} absolute_source=${HOOK_ABSOLUTE_SOURCE:-}
username=${HOOK_USERNAME:-} password=${HOOK_PASSWORD:-}
unset HOOK_APT_SOURCE HOOK_YUM_SOURCE HOOK_ABSOLUTE_SOURCE HOOK_USERNAME HOOK_PASSWORD
vendor=${HOOK_VENDOR:?} package=${HOOK_PACKAGE:?} collection=${HOOK_COLLECTION:?} version=${HOOK_VERSION:-}

# shellcheck source=internal/bolt/builtin/shared/common.sh
. "${0%/*}/common.sh"

way_out="Set the hook's apt_source, yum_source or absolute_source to a mirror that has it, or choose another hook. For OpenVox, write 'plugin-hooks: {puppet_library: {plugin: openvox_bootstrap}}' in bolt-project.yaml. 'plugin: package' takes the distribution's own agent."
vendor_urls='https?://((apt|yum)(-puppetcore)?[.](puppet[.]com|puppetlabs[.]com|voxpupuli[.]org)|nightlies[.]puppet(labs)?[.]com/(apt|yum))'

# URLs may hold a login, so they travel through pipes and are shown without it.
without_login() { printf '%s\n' "$1" | sed 's|://[^/]*@|://|'; }

download() { # URL FILE
  if has curl; then
    printf 'url = "%s"\n' "$1" |
      curl -q -fsSL -g --connect-timeout 20 --speed-limit 1 --speed-time 60 -o "$2" -K -
  elif has wget; then
    printf '%s\n' "$1" | wget -nv --tries=1 --timeout=60 -O "$2" -i -
  else
    apt_can_download "$1" && "$apt_helper" -o APT::Sandbox::User=root download-file "$1" "$2"
  fi
}

# Minimal images have only apt. It takes the URL on its command line, where a secret would show.
apt_helper=/usr/lib/apt/apt-helper
apt_can_download() { [ -x "$apt_helper" ] && [ "$1" = "$(without_login "${1%%\?*}")" ]; }

# Sets format (deb, rpm, or empty if unsupported) and the vendor's name for the platform.
name_platform() {
  format=rpm major=${VERSION_ID%%.*}
  case " $ID $ID_LIKE " in
  " amzn "*)
    platform=amazon-$major
    # Puppet has Amazon Linux 2 packages for Arm alone.
    [ "$vendor $major $(uname -m)" != "puppet 2 x86_64" ] || platform=el-7
    ;;
  " fedora "*) platform=fedora-$major ;;
  *" rhel "* | *" centos "* | " ol "*)
    platform=el-$major
    case "$vendor $major $(cat /proc/sys/crypto/fips_enabled 2>/dev/null)" in
    "openvox "[89]" 1") platform=redhatfips-$major ;;
    esac
    ;;
  " sles"* | " sled "* | " opensuse-leap "*) platform=sles-$major ;;
  *" debian "* | *" ubuntu "*) name_deb_platform ;;
  *) format='' platform='' ;;
  esac
}

name_deb_platform() {
  format=deb platform=''
  case $vendor:$ID in
  puppet:*) platform=${UBUNTU_CODENAME:-${DEBIAN_CODENAME:-$VERSION_CODENAME}} ;;
  *:debian | *:ubuntu) platform=${VERSION_ID:+$ID$VERSION_ID} ;;
  esac
  [ -n "$platform" ] || format=''
}

# Sets source, the repository's base, and url, the release package's.
locate_release() {
  name_platform
  case $absolute_source in
  *.deb | *.deb\?*) format=deb ;;
  *.rpm | *.rpm\?*) format=rpm ;;
  esac
  case $format in
  deb) source=$apt_source url=$apt_source/$collection-release-$platform.deb ;;
  rpm) source=$yum_source url=$yum_source/$collection-release-$platform.noarch.rpm ;;
  *) fail "Neither $(without_login "$apt_source") nor $(without_login "$yum_source") has $package for $os_name. $way_out" ;;
  esac
  url=${absolute_source:-$url}
}

fetch_release() {
  release=$work/release.$format
  shown=$(without_login "${url%%\?*}")
  has curl || has wget || apt_can_download "$url" ||
    fail "$os_name has neither curl nor wget to download $shown. Install one, or use 'plugin: package'."
  say "Downloading $shown"
  ! persist download "$url" "$release" || return 0
  grep -Eq '(ERROR|error:) 404|404  Not Found' "$log" || fail_with_log "Could not download $shown for $os_name. $way_out"
  # The collection without a number ended at Puppet 7, and so lacks the newer systems.
  [ "$collection$absolute_source" = puppet ] ||
    fail "There is no $collection release package for $os_name: ${also_tried:-}$shown was not found (404). $way_out"
  collection=puppet8 also_tried="after $shown, "
  locate_release
  fetch_release
}

# rewrite FILE AWK_PROGRAM, keeping the file's mode.
rewrite() {
  rewritten=$(awk "$2" "$1") && printf '%s\n' "$rewritten" >"$1"
}

# A plain mirror's release package still names the vendor's servers. If the mirror has the
# repository's index too, the agent should come from there.
follow_mirror() { # INDEX_PATH
  mirror=$(without_login "$source") probe=$source
  [ -n "$password" ] || probe=$mirror
  if printf '%s\n' "$mirror" | grep -Eq "^$vendor_urls" || ! download "$probe/$1" "$work/index" 2>/dev/null; then
    return 0
  fi
  for file in $repo_files; do
    # shellcheck disable=SC2016
    (export mirror vendor_urls && rewrite "$file" '
      match($0, ENVIRON["vendor_urls"]) { $0 = substr($0, 1, RSTART - 1) ENVIRON["mirror"] substr($0, RSTART + RLENGTH) }
      { print }')
  done
}

write_private() { # FILE <CONTENT
  mkdir -p "${1%/*}"
  rm -f "$1"
  (umask 077 && cat >"$1")
}

save_apt_login() {
  for file in $repo_files; do
    sed -En '/^ *#/d; s|.*(https?://[^/ ]+).*|\1|p' "$file"
  done | sort -u | while read -r site; do
    printf 'machine %s\nlogin %s\npassword %s\n' "${site#https://}" "$username" "$password"
  done | write_private /etc/apt/auth.conf.d/apt-puppetcore-puppet.conf
}

save_rpm_login() {
  if has zypper; then
    printf 'username=%s\npassword=%s\n' "$username" "$password" | write_private /etc/zypp/credentials.d/PuppetcoreCreds
    return
  fi
  for file in $repo_files; do
    chmod 600 "$file"
    (export username password && rewrite "$file" '
      /^#? *(username|password) *=/ { next }
      { print }
      /^\[/ { print "username=" ENVIRON["username"]; print "password=" ENVIRON["password"] }')
  done
}

# Sees only the release package's sources: a broken third-party source does not matter, and
# Debian's own package of the same name is never taken for the vendor's.
vendor_apt() {
  [ -z "$repo_files" ] || set -- "$@" -o Dir::Etc::SourceList=/dev/null -o "Dir::Etc::SourceParts=$work/sources" \
    -o Dir::Cache::pkgcache= -o Dir::Cache::srcpkgcache= -o APT::Get::List-Cleanup=0 -o APT::Update::Error-Mode=any
  "$@"
}

add_apt_repository() {
  apt_install --reinstall --allow-downgrades -o Dpkg::Options::=--force-confmiss "$release" || return 1
  repo_files=$(dpkg -L "$(dpkg-deb -f "$release" Package)" | grep -E '^/etc/apt/sources.list.d/.+[.](list|sources)$' || true)
  follow_mirror "dists/$platform/Release"
  [ -z "$password" ] || save_apt_login
  mkdir "$work/sources"
  for file in $repo_files; do cp "$file" "$work/sources"; done
  persist vendor_apt apt-get update -o Acquire::Retries=0
}

install_deb() {
  offered=$(vendor_apt apt-cache madison "$package" | awk '{ print $3 }')
  wanted=$(printf '%s\n' "$offered" | awk -v v="$version" '
    v == "" || v == "latest" || $0 == v || index($0, v "-") == 1 { print; exit }')
  [ -n "$wanted" ] ||
    fail "The $collection repository has no $package ${version:+$version }for $os_name on $(uname -m). Its newest versions: $(printf '%s\n' "${offered:-none}" | head -n 5 | xargs)."
  ! apt_install --allow-downgrades "$package=$wanted" || return 0
  persist apt-get update || true # dependencies come from the distribution, whose lists may be stale
  apt_install --allow-downgrades "$package=$wanted"
}

# zypper refuses a package whose signature it cannot check, and says so if a mirror lacks this key.
import_puppet_key() {
  ! download "${url%/*}/RPM-GPG-KEY-puppet-20250406" "$work/key" 2>/dev/null || rpm --import "$work/key"
}

add_rpm_repository() {
  if has zypper && [ "$vendor" = puppet ]; then import_puppet_key; fi
  if has zypper; then zypper_install --allow-unsigned-rpm "$release"; else rpm_manager install "$release"; fi ||
    grep -q 'Nothing to do' "$log" || return 1 # yum's answer when it is there already
  repo_files=$(rpm -qpl "$release" 2>/dev/null | grep '[.]repo$' || true)
  follow_mirror "$collection/${platform%-*}/${platform##*-}/$(uname -m)/repodata/repomd.xml"
  [ -z "$password" ] || save_rpm_login
}

install_rpm() {
  wanted=$package
  [ "${version:-latest}" = latest ] || wanted=$package-$version
  if has zypper; then
    zypper_install --oldpackage "$wanted"
  elif [ "$version" = latest ] && rpm -q "$package" >/dev/null 2>&1; then
    rpm_manager upgrade "$wanted"
  else
    rpm_manager install "$wanted"
  fi
}

case $package in
*-agent) stop_if_installed "$version" ;;
esac
require_root
read_os
locate_release
fetch_release
if [ "$format" = deb ]; then add_apt_repository; else add_rpm_repository; fi ||
  fail_with_log "Could not set up the $collection repository of $shown on $os_name."
say "Installing $package."
"install_$format" || fail_with_log "Could not install $package from the $collection repository on $os_name."
[ "${HOOK_STOP_SERVICE:-}" != true ] || stop_service "${HOOK_SERVICE:?}"
succeed "Installed $package from $collection."
