# Installs the tools for other systems: under build/cross, or from Debian. Progress goes to stderr.
shopt -s inherit_errexit

here=$(realpath "$(dirname "${BASH_SOURCE[0]}")")
tools=$(realpath -m "$here/../../build/cross")
rust_version=$(rustc --version | cut -d' ' -f2)
mkdir -p "$tools"

# debian FILE:PACKAGE...: installs each package whose program, or absolute file, is missing.
debian() {
  local need missing=() sudo=
  for need; do
    [[ -e ${need%:*} ]] || command -v "${need%:*}" >/dev/null || missing+=("${need#*:}")
  done
  ((${#missing[@]})) || return 0
  ((EUID == 0)) || sudo=sudo
  $sudo apt-get update -qq >&2
  $sudo env DEBIAN_FRONTEND=noninteractive apt-get install -y -qq --no-install-recommends "${missing[@]}" >&2
}

# conda FOLDER ARGUMENT...: installs conda-forge's packages there, once.
conda() {
  local folder=$tools/$1
  shift
  [[ ! -e $folder/.installed ]] || return 0
  command -v micromamba >/dev/null || { echo "micromamba is needed, to install $*" >&2 && return 1; }
  rm -rf "$folder"
  micromamba create --quiet --yes --prefix "$folder" --override-channels --channel conda-forge "$@" >&2
  touch "$folder/.installed"
}

# sysroot_for TARGET build|check: prints nothing if rustup has the target's standard library. Otherwise it
# compiles one from source and prints its folder. One that serves only `check` takes half the time.
sysroot_for() {
  local target=$1 purpose=$2 sysroot=$tools/std-$rust_version/$2
  local library=$sysroot/lib/rustlib/$target/lib
  [[ ! -d $(rustc --print target-libdir --target "$target") ]] || return 0
  if [[ ! -d $library ]]; then
    ! rustup target add "$target" >/dev/null 2>&1 || return 0
    compile_std "$target" "$purpose" "$library" >&2
  fi
  echo "$sysroot"
}

compile_std() {
  local target=$1 purpose=$2 library=$3 kind=rlib crates=std,panic_unwind,test
  local source=$tools/rust-src-$rust_version/lib/rustlib/src/rust/library work=$tools/std-work/$1-$2
  [[ $purpose == build ]] || kind=rmeta
  conda "rust-src-$rust_version" --no-deps "rust-src=$rust_version"
  echo "Compiling Rust's standard library for $target"
  mkdir -p "$work/src" "$work/lib" "$(dirname "$library")"
  printf '[package]\nname = "nothing"\nedition = "2024"\n[workspace]\n' >"$work/Cargo.toml"
  : >"$work/src/lib.rs"
  RUSTC_BOOTSTRAP=1 __CARGO_TESTS_ONLY_SRC_ROOT=$source \
    RUSTFLAGS="--remap-path-prefix=$source=library --remap-path-prefix=${CARGO_HOME:-$HOME/.cargo}/registry/src=crates" \
    cargo "$purpose" --quiet --release -Zbuild-std=$crates --target "$target" \
    --manifest-path "$work/Cargo.toml" --target-dir "$work/target"
  rm "$work/target/$target"/release/deps/libnothing-*
  mv "$work/target/$target"/release/deps/*."$kind" "$work/lib"
  mv "$work/lib" "$library"
  rm -rf "$work"
}

# zig_for TARGET: prints the path of a C compiler and linker. Zig has every C library's interface, and
# cargo-zigbuild translates rustc's linker arguments for it.
zig_for() {
  local target=$1 folder=$tools/zig
  local arch=${target%%-*} system linking=
  case $target in
    *-linux-gnu) system=linux-gnu.2.28 ;;
    *-linux-musl) system=linux-musl ;;
    *-apple-darwin) system=macos.11.0-none ;;
    *) echo "there is no linker for $target" >&2 && return 1 ;;
  esac
  if [[ ! -e $folder/ar ]]; then
    python3 -m pip install --quiet --upgrade --target "$folder" ziglang==0.14.1 cargo-zigbuild==0.24.1 >&2
    zig_script ar "ar --"
  fi
  if [[ $target == *-darwin ]]; then
    # In place of Apple's SDK: Zig's list of what libSystem exports, and ours for the rest.
    mkdir -p "$tools/macos"
    cp -Ru "$here/macos/." "$here/link-macos" "$folder/ziglang/lib/libc/darwin/libSystem.tbd" "$tools/macos"
    linking="case \" \$* \" in *' -nodefaultlibs '*) exec \"$tools/macos/link-macos\" \"\$@\" ;; esac"
  fi
  [[ -e $folder/$target ]] || zig_script "$target" "cc -- -target $arch-$system" "$linking"
  echo "$folder/$target"
}

# zig_script NAME SUBCOMMAND [FIRST_LINE]
zig_script() {
  cat >"$tools/zig/$1" <<SCRIPT
#!/bin/sh
${3:-}
export CARGO_ZIGBUILD_ZIG_PATH="$tools/zig/ziglang/zig" ZIG_GLOBAL_CACHE_DIR="$tools/zig/cache"
export ZIG_LOCAL_CACHE_DIR="\$ZIG_GLOBAL_CACHE_DIR"
exec "$tools/zig/bin/cargo-zigbuild" zig $2 "\$@"
SCRIPT
  chmod +x "$tools/zig/$1"
}
