#!/bin/sh

# shellcheck source=internal/bolt/builtin/shared/common.sh
. "${0%/*}/../files/rivet/common.sh"

version=$(installed_version) source=/opt/puppetlabs/puppet/VERSION
if [ -z "$version" ]; then
  echo '{"version":null,"source":null}'
else
  [ -s "$source" ] || source=$(command -v puppet)
  object version "$version" source "$source"
fi
