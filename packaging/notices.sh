#!/bin/sh
# notices.sh TARGET...: prints the licences of the crates that the packages link, from those crates' own files.
set -eu

work=$(mktemp -d)
trap 'rm -r "$work"' EXIT

# shellcheck disable=SC2046 # one option for each target
cargo metadata --locked --format-version 1 $(printf -- '--filter-platform=%s ' "$@") > "$work/metadata"
grep -o '"manifest_path":"[^"]*' "$work/metadata" | cut -d '"' -f 4 > "$work/manifests"
# shellcheck disable=SC2046
cargo tree --locked --edges normal,no-proc-macro --prefix none --no-dedupe --color never --format '{p}|{l}|{r}' \
  $(printf -- '--target=%s ' "$@") --package indusagi-mcp-node --package indusagi-mcp-python > "$work/tree"

echo "The compiled code in this package includes the Rust standard library (MIT OR Apache-2.0, copyright The Rust"
echo "Project Contributors) and some or all of the crates below. A text that several share is given once."

grep -v -e '^indusagi-mcp' -e '^$' "$work/tree" | LC_ALL=C sort -u | while IFS='|' read -r crate licence source; do
  name=${crate%% *} version=${crate#* v}
  # `cargo vendor` leaves the version out of a folder's name.
  manifest=$(grep -F "/$name-$version/Cargo.toml" "$work/manifests" || grep -F "/$name/Cargo.toml" "$work/manifests")
  printf '\n======== %s %s\nLicence: %s\nSource: %s\n' "$name" "$version" "$licence" "${source:-not stated}"
  cd "${manifest%/*}"
  find . -type f \( -ipath '*/licen[cs]e*' -o -iname 'copying*' -o -iname 'copyright*' -o -iname 'notice*' \) \
    ! -name '*.rs' ! -path './.*' | LC_ALL=C sort > "$work/files"
  [ -s "$work/files" ] || echo "The crate has no licence file; the standard text of its licence applies."
  while read -r file; do
    seen=$work/text-$(tr -d '[:space:]' < "$file" | cksum | tr ' ' -)
    if [ -e "$seen" ]; then
      echo "-------- ${file#./}: the same as $(cat "$seen")"
    else
      echo "${file#./} of $name $version" > "$seen"
      printf -- '-------- %s\n%s\n' "${file#./}" "$(cat "$file")"
    fi
  done < "$work/files"
done
