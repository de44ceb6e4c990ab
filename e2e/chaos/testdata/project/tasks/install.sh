#!/bin/sh
/witness/note current install "$(uname -n)/install" 0.5
echo '{}'
