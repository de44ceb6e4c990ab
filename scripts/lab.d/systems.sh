# shellcheck shell=bash disable=SC2154 # scripts/lab sets dir and cache
# Systems other than this machine's. Each is a whole /usr, /etc and /var, on which a host's layers lie.

debian13_basics=(openssh-server sudo iproute2 procps)
debian13_agent=(puppet-agent ruby-puppet-resource-api hiera-eyaml puppet-module-puppetlabs-stdlib)

# add_system NAME: lays it out in this lab, once.
add_system() {
  local disk=$dir/disks/system-$1
  [[ ! -e $disk ]] || return 0
  mkdir -p "$disk"
  case $1 in
  debian13 | debian13-bare)
    fetch_debian13
    ln -s "$(debian13_entry)/$1" "$disk/upper"
    ;;
  busybox) build_busybox "$disk/upper" ;;
  esac
  make_base "base-$1" "system-$1"
}

# An entry is never changed, as labs may be running on it. Another recipe makes another entry.
debian13_entry() {
  echo "$cache/debian13-$({ declare -f build_debian13 && echo "${debian13_basics[*]} ${debian13_agent[*]}"; } | digest)"
}

fetch_debian13() {
  local entry
  entry=$(debian13_entry)
  [[ ! -d $entry ]] || return 0
  command -v debootstrap >/dev/null || die "Debian 13 hosts need debootstrap. Run: scripts/install-deps test"
  mkdir -p "$cache"
  (
    flock 9
    [[ ! -d $entry ]] || exit 0
    echo "Making the Debian 13 hosts' disks in $cache" >&2
    rm -rf --one-file-system "$entry.part"
    # Whatever the installation mounts or starts ends with these namespaces.
    unshare -mpf --kill-child --mount-proc "$self" _debian13 "$entry.part" >"$entry.log" 2>&1 ||
      die "could not make Debian 13. $entry.log ends:"$'\n'"$(tail -n 10 "$entry.log")"
    mv "$entry.part" "$entry"
    rm "$entry.log"
  ) 9>"$cache/debian13.lock"
}

# It is empty if apt has none, which leaves the choice to debootstrap.
debian_mirror() {
  # shellcheck disable=SC2016 # apt's own syntax
  apt-get indextargets --format '$(REPO_URI)' 'Label: Debian' 'Identifier: Packages' | awk '/^https?:/ && !seen++'
}

build_debian13() { # ENTRY
  local bare=$1/debian13-bare debs=var/local/debs mirror
  (($$ == 1)) || die "internal command"
  umask 022
  mirror=$(debian_mirror)
  eval "$(apt-config shell http_proxy Acquire::http::Proxy https_proxy Acquire::https::Proxy)"
  export http_proxy https_proxy
  mkdir -p "$bare/etc/dpkg/dpkg.cfg.d" "$bare/$debs/partial"
  printf '%s\n' force-unsafe-io path-exclude=/usr/share/{doc,info,locale}/* >"$bare/etc/dpkg/dpkg.cfg.d/lab"
  debootstrap --variant=minbase trixie "$bare" ${mirror:+"$mirror"}

  # This machine's apt downloads, as only it is sure to reach the mirror.
  apt-get install -y --download-only --no-install-recommends -o APT::Sandbox::User=root \
    -o "Dir::State=$bare/var/lib/apt" -o "Dir::State::status=$bare/var/lib/dpkg/status" \
    -o "Dir::Etc::SourceList=$bare/etc/apt/sources.list" -o Dir::Etc::SourceParts=/dev/null \
    -o "Dir::Cache=$bare/var/cache/apt" -o "Dir::Cache::archives=$bare/$debs" "${debian13_basics[@]}" "${debian13_agent[@]}"
  (cd "$bare/$debs" && dpkg-scanpackages . >Packages)
  rm -rf "$bare"/var/{lib/apt/lists,cache/apt}/*
  echo "deb [trusted=yes] file:/$debs ./" >"$bare/etc/apt/sources.list"
  printf '#!/bin/sh\nexit 101\n' | install -m 755 /dev/stdin "$bare/usr/sbin/policy-rc.d"

  install_offline "$bare" "${debian13_basics[@]}"
  cp -a "$bare" "$1/debian13"
  install_offline "$1/debian13" "${debian13_agent[@]}"
}

install_offline() { # ROOT PACKAGE...
  # shellcheck disable=SC2016 # for the inner shell
  "${clean_env[@]}" unshare -mn chroot "$1" sh -ec \
    'mount -t proc proc /proc; apt-get update; apt-get install -y --no-install-recommends "$@"' sh "${@:2}"
}

# BusyBox is every command. OpenSSH's server is the only other program, as on a small appliance.
build_busybox() { # ROOT
  local busybox applet file programs=(/usr/sbin/sshd)
  busybox=$(command -v busybox) || die "a BusyBox host needs busybox. Run: scripts/install-deps test"
  for file in /usr/lib/openssh/sshd-*; do [[ ! -e $file ]] || programs+=("$file"); done
  mkdir -p "$1"/{usr/bin,etc/ssh,var/log,var/tmp}
  chmod 1777 "$1/var/tmp"
  for file in "${programs[@]}" $(ldd "$busybox" "${programs[@]}" | grep -o '/[^ ]* (' | cut -d' ' -f1 | sort -u); do
    install -D "$file" "$1/usr${file#/usr}"
  done
  cp "$busybox" "$1/usr/bin/busybox"
  for applet in $("$busybox" --list); do [[ $applet == busybox ]] || ln -s busybox "$1/usr/bin/$applet"; done
  printf '%s\n' 'root:*:0:0::/root:/bin/sh' 'sshd:*:100:100::/run/sshd:/bin/false' 'deploy:*:1000:1000::/home/deploy:/bin/sh' >"$1/etc/passwd"
  printf '%s\n' root:x:0: deploy:x:1000: >"$1/etc/group"
}

# with_debian13 CMD...: inside a new mount namespace, runs CMD among Debian 13's programs.
with_debian13() {
  local tree path
  tree=$(realpath -e "$dir/disks/system-debian13/upper") || die "the lab in $dir has no debian13 host"
  [[ ! /proc/self/ns/mnt -ef /proc/$(live_pid controller)/ns/mnt && -z $(ip route show default) ]] || die "internal command"
  for path in etc/alternatives etc/ld.so.cache usr; do mount --bind -o ro "$tree/$path" "/$path"; done
  exec "$@"
}
