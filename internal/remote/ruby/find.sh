# shellcheck shell=sh
# find_ruby THEN [PREFERRED]: call THEN with the first Ruby that exists, and the other likely ones.
find_ruby() {
  rv_then=$1
  set -- ${2:+"$(command -v "$2")"} /opt/puppetlabs/puppet/bin/ruby
  for rv_puppet in "$(command -v puppet)" /usr/local/bin/puppet /usr/bin/puppet; do
    [ -r "$rv_puppet" ] || continue
    read -r rv_ruby rv_rest <"$rv_puppet"
    rv_ruby=${rv_ruby#??}
    rv_ruby=${rv_ruby:-${rv_rest%% *}}
    case $rv_ruby in /*/ruby*) set -- "$@" "$rv_ruby" ;; esac
  done
  set -- "$@" "$(command -v ruby)" /usr/local/bin/ruby /usr/bin/ruby /opt/puppetlabs/bolt/bin/ruby
  while [ $# -gt 0 ]; do
    if [ -x "$1" ]; then
      # RVM and Bundler set these for another Ruby, whose gems would crash the packaged one.
      case $1 in /opt/puppetlabs/*) unset GEM_HOME GEM_PATH RUBYLIB RUBYOPT BUNDLER_SETUP ;; esac
      "$rv_then" "$@"
    fi
    shift
  done
}
