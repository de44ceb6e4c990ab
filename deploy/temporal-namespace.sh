#!/bin/sh
# Makes the namespace TEMPORAL_NAMESPACE, with Rivet's search attributes. It may be run again.
set -eu

# A server that has just started, or a namespace just made, refuses calls for some seconds.
patiently() {
  tries=60
  until "$@"; do
    tries=$((tries - 1))
    [ "$tries" -gt 0 ] || return 1
    sleep 1
  done
}

make_namespace() {
  temporal operator namespace describe --namespace "$TEMPORAL_NAMESPACE" >/dev/null 2>&1 ||
    temporal operator namespace create --namespace "$TEMPORAL_NAMESPACE" --retention 720h
}

patiently make_namespace
patiently temporal operator search-attribute create --namespace "$TEMPORAL_NAMESPACE" \
  --name RivetProject --type Keyword --name RivetCommand --type Keyword --name RivetOutcome --type Keyword
