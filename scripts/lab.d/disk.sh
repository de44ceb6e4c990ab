# shellcheck shell=bash disable=SC2154 # scripts/lab sets dir, self and cache
# Hosts' disks: layers of overlay over this machine's /usr, /etc and /var, or over another system's.

# enter DISK LAYER...: inside a new mount namespace, make DISK over LAYERs the root directory.
enter() {
  local disk=$dir/disks/$1 root=$dir/disks/$1/root tree layer link lower
  (($$ == 1)) || die "internal command"
  shift
  rm -rf --one-file-system "${root:?}/tmp"
  mkdir -p "$root"/{dev,proc,sys,run,tmp,root,home,opt,srv/debs,.old}
  chmod 1777 "$root/tmp"
  mount --bind "$root" "$root"
  for tree in usr etc var; do
    lower=
    for layer in "$@"; do lower+=$dir/disks/$layer/upper/$tree:; done
    [[ $* == *system-* ]] || lower+=/$tree
    mkdir -p "$root/$tree" "$disk"/{upper,work}/"$tree"
    mount -t overlay overlay -o "lowerdir=${lower%:},upperdir=$disk/upper/$tree,workdir=$disk/work/$tree" "$root/$tree"
  done
  for link in bin sbin lib lib64; do ln -sfn "usr/$link" "$root/$link"; done
  [[ ! -e $dir/repo ]] || mount --bind -o ro "$dir/repo" "$root/srv/debs"
  mount_kernel_trees "$root"
  cd "$root" || exit
  pivot_root . .old
  umount -l /.old
  rmdir /.old
}

mount_kernel_trees() { # ROOT
  mount -t proc proc "$1/proc"
  mount --bind -o ro "$1/proc/sys" "$1/proc/sys"
  mount -t sysfs -o ro sysfs "$1/sys"
  mount -t tmpfs -o mode=755 tmpfs "$1/run"
  mount -t tmpfs -o mode=755 tmpfs "$1/dev"
  cp -a /dev/{null,zero,full,random,urandom,tty,fd,stdin,stdout,stderr} "$1/dev"
  mkdir -m 1777 "$1/dev/shm" "$1/run/lock"
  mkdir "$1/dev/pts" "$1/run/sshd"
  mount -t devpts -o newinstance,ptmxmode=666 devpts "$1/dev/pts"
  ln -s pts/ptmx "$1/dev/ptmx"
  # Hosts share one kernel, but each boot should look like a new one.
  cat /proc/sys/kernel/random/uuid >"$1/dev/.boot_id"
  mount --bind -o ro "$1/dev/.boot_id" "$1/proc/sys/kernel/random/boot_id"
}

# in_layer DISK LAYER... <SCRIPT: run SCRIPT without a network; its changes stay in DISK.
in_layer() { "${clean_env[@]}" unshare -mnpf "$self" _layer "$dir" "$@"; }

# Facter asks cloud metadata addresses for these facts unless told not to.
block_cloud_facts() {
  local conf
  for conf in /etc/facter /etc/puppetlabs/facter; do
    mkdir -p "$conf"
    echo 'facts : { blocklist : [ "EC2", "GCE", "gce", "az_metadata", "cloud" ] }' >"$conf/facter.conf"
  done
}

make_base() { # DISK [SYSTEM]
  in_layer "$@" <<END
if [[ -x /usr/sbin/useradd ]]; then # BusyBox's accounts are ready
  id deploy >/dev/null 2>&1 || useradd -M -s /bin/bash deploy
  usermod -p '*' deploy
  usermod -p '*' root
  echo 'deploy ALL=(ALL) NOPASSWD: ALL' >/etc/sudoers.d/deploy
fi
echo '$(cat "$dir/id_ed25519.pub")' >/etc/ssh/lab_authorized_keys
rm -rf /etc/ssh/ssh_host_* /etc/profile.d/* /etc/resolv.conf
touch /etc/resolv.conf
printf '%s\n' 'HostKey /etc/ssh/ssh_host_ed25519_key' 'AuthorizedKeysFile /etc/ssh/lab_authorized_keys' \
  'PasswordAuthentication no' 'KbdInteractiveAuthentication no' 'UsePAM no' 'MaxStartups 200' \
  'Subsystem sftp /usr/lib/openssh/sftp-server' >/etc/ssh/sshd_config
printf '#!/bin/sh\nexit 101\n' >/usr/sbin/policy-rc.d
chmod +x /usr/sbin/policy-rc.d
$(declare -f block_cloud_facts)
block_cloud_facts
END
}

digest() { sha256sum | cut -c1-16; }

# The bare layer depends only on this machine's packages, so labs share it through the cache.
# Entries are finished under a lock, renamed into place and never changed afterwards.
make_bare() {
  local entry
  entry=$cache/bare-$(cat /var/lib/dpkg/status "${BASH_SOURCE[0]}" | digest)
  mkdir -p "$cache" "$dir/disks/bare"
  (
    flock 9
    [[ -d $entry ]] || build_bare "$entry"
  ) 9>"$cache/lock"
  ln -sfn "$(realpath "$entry/repo")" "$dir/repo"
  [[ -d $dir/disks/bare/upper ]] || cp -a "$entry/upper" "$dir/disks/bare/"
}

build_bare() { # ENTRY
  local packages debs
  packages=$(in_layer bare <<'END'
rm -f /var/lib/man-db/auto-update
dpkg-query -Wf '${db:Status-Status} ${Package}\n' |
  awk '$1 == "installed" && $2 ~ /^((lib)?(ruby|augeas)|puppet|openvox|facter)/ { print $2 }' |
  xargs -r apt-get purge -y >&2
apt-get install -s --no-install-recommends puppet-agent | awk '$1 == "Inst" { print $2 }'
END
  )
  debs=debs-$(xargs apt-get download --print-uris <<<"$packages" | cut -d' ' -f2 | digest)
  [[ -d $cache/$debs ]] || download_debs "$cache/$debs" "$packages"
  ln -s "$cache/$debs" "$dir/repo"
  in_layer bare <<'END'
rm -rf /etc/apt/sources.list.d/* /etc/apt/apt.conf.d/*prox* /var/lib/apt/lists/* /var/cache/apt/*.bin
echo 'deb [trusted=yes] file:/srv/debs ./' >/etc/apt/sources.list
apt-get update
END
  rm -rf "$1.part"
  mkdir "$1.part"
  cp -a "$dir/disks/bare/upper" "$1.part/"
  ln -s "../$debs" "$1.part/repo"
  mv "$1.part" "$1"
}

download_debs() { # DESTINATION PACKAGES
  rm -rf "$1.part"
  mkdir "$1.part"
  (cd "$1.part" && xargs apt-get download <<<"$2" && dpkg-scanpackages . >Packages)
  mv "$1.part" "$1"
}
