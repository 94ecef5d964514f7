#!/bin/sh
# Prints the rustc flags that keep this machine's folders out of a binary.
for folder in "${CARGO_HOME:-$HOME/.cargo}/registry/src=crates" "$(rustc --print sysroot)=rust"; do
  case $folder in
    *' '*) echo "warning: binaries will name ${folder%=*}, since cargo would split it at its space" >&2 ;;
    *) printf '%s ' "--remap-path-prefix=$folder" ;;
  esac
done
