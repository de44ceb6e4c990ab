# shellcheck shell=bash disable=SC2154 # scripts/lab sets dir and self
# The controller, the hosts and the network between them.

net=10.77.0
address() { echo "$net.$((10 + $1))"; }

write_files() { # N
  local i
  ssh-keygen -q -t ed25519 -N '' -C lab -f "$dir/id_ed25519"
  printf '127.0.0.1 localhost %s\n%s.1 controller\n' "$(uname -n)" "$net" >"$dir/run/hosts"
  : >"$dir/known_hosts"
  seq -f 'h%g' "$1" >"$dir/hosts.txt"
  cat >"$dir/run/ssh/ssh_config" <<END
Host *
  IdentityFile $dir/id_ed25519
  IdentitiesOnly yes
  UserKnownHostsFile $dir/known_hosts
  StrictHostKeyChecking yes
END
  cat >"$dir/inventory.yaml" <<END
config:
  transport: ssh
  ssh:
    user: root
    private-key: $dir/id_ed25519
    host-key-check: true
    interpreters: {.rb: /usr/bin/ruby}
targets:
END
  for i in $(seq "$1"); do
    ssh-keygen -q -t ed25519 -N '' -C '' -f "$dir/run/h$i.key"
    echo "h$i,h$i.lab.test,$(address "$i") $(cut -d' ' -f1,2 "$dir/run/h$i.key.pub")" >>"$dir/known_hosts"
    echo "$(address "$i") h$i.lab.test h$i" >>"$dir/run/hosts"
    echo "  - {name: h$i, uri: $(address "$i")}" >>"$dir/inventory.yaml"
  done
}

run_controller() {
  local etc=$dir/disks/controller
  [[ -z $(ip route) ]] || die "internal command"
  ip link set lo up
  ip link add br0 address 02:00:0a:4d:00:01 type bridge
  ip addr add "$net.1/24" dev br0
  ip link set br0 up
  mkdir -p "$etc"/{upper,work}
  mount -t overlay overlay -o "lowerdir=/etc,upperdir=$etc/upper,workdir=$etc/work" /etc
  rm -f /etc/hosts /etc/resolv.conf
  touch /etc/hosts /etc/resolv.conf
  mount --bind "$dir/run/hosts" /etc/hosts
  mount --bind "$dir/run/ssh" /etc/ssh
  [[ ! -d /root/.ssh ]] || mount -t tmpfs -o mode=700 tmpfs /root/.ssh
  block_cloud_facts
  echo ready
  exec sleep infinity
}

# The keeper stays outside the lab. Hosts boot from its view of this machine, and it takes the
# lab down if the owner dies.
run_keeper() { # [OWNER_PID OWNER_START]
  (($#)) || exec sleep infinity
  while [[ $(started "$1") == "$2" ]]; do sleep 1; done
  rm -f "$dir/run/keeper.pid"
  down
}

boot() { # HOST
  local layers
  read -ra layers <"$dir/run/$1.layers"
  spawn "$1" nsenter -t "$(live_pid keeper)" -m unshare -mnuipf --kill-child \
    "$self" _host "$dir" "$1" "$(live_pid controller)" "${layers[@]}"
}

run_host() { # HOST CONTROLLER_PID LAYER...
  local name=$1 index=${1#h} controller=/proc/$2/ns/net key hosts
  (($$ == 1)) || die "internal command"
  echo "$name" >/proc/sys/kernel/hostname
  ip link set lo up
  nsenter --net="$controller" ip link delete "v$name" 2>/dev/null || true # left by the last boot
  ip link add eth0 address "$(printf '02:00:0a:4d:01:%02x' "$index")" type veth peer name "v$name" netns "$controller"
  nsenter --net="$controller" ip link set "v$name" master br0 up
  ip addr add "$(address "$index")/24" dev eth0
  ip link set eth0 up
  key=$(<"$dir/run/$name.key") hosts=$(<"$dir/run/hosts")
  enter "$name" "${@:3}"
  if [[ ! -d /home/deploy ]]; then # the first boot
    (umask 077 && echo "$key" >/etc/ssh/ssh_host_ed25519_key)
    echo "$hosts" >/etc/hosts
    echo "$name" >/etc/hostname
    mkdir -m 755 /home/deploy
    chown deploy:deploy /home/deploy
  fi
  /usr/sbin/sshd -D -e &
  while :; do sleep infinity & wait; done # stay as init, so sshd can be restarted
}

on_host() { # HOST CMD...
  local init
  init=$(init_pid "$1") || die "no host $1 is running in $dir"
  nsenter -t "$init" -m -n -u -i -p "${clean_env[@]}" HOME=/root "${@:2}"
}

# Ends the listener and its connections. What they started is left to its own fate.
stop_ssh() { # HOST
  on_host "$1" bash -eu <<'END'
family() { echo "$1"; for child in $(pgrep -P "$1" '^sshd'); do family "$child"; done; }
[[ -s /run/sshd.pid ]] || exit 0
listener=$(</run/sshd.pid)
kill -STOP "$listener"
members=$(family "$listener")
kill -KILL $members 2>/dev/null || true
rm /run/sshd.pid
for pid in $members; do
  while [[ -e /proc/$pid/exe ]]; do sleep 0.02; done
done
END
}

start_ssh() { # HOST
  on_host "$1" true
  on_host "$1" bash -eu >>"$dir/run/$1.log" 2>&1 <<'END' || die "sshd did not start: $(tail -n 5 "$dir/run/$1.log")"
[[ ! -s /run/sshd.pid ]] || exit 0
/usr/sbin/sshd -t
setsid -f /usr/sbin/sshd -D -e </dev/null
for _ in {1..600}; do
  [[ ! -s /run/sshd.pid ]] || exit 0
  sleep 0.05
done
exit 1
END
}

reboot_host() { # HOST
  [[ -e $dir/run/$1.layers ]] || die "no host $1 in $dir"
  power_off "$1"
  await_exit "$1"
  boot "$1"
  await "$1" 'Server listening'
}
