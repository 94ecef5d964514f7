#!/bin/sh
# install.sh TRIPLE BUILT: installs the command and the C libraries that cargo left in the folder BUILT.
# `make install` sets VERSION and the folders. Every tool is used as both GNU and BSD understand it.
set -eu
triple=$1 built=$2
bin=$DESTDIR$BINDIR lib=$DESTDIR$LIBDIR include=$DESTDIR$INCLUDEDIR

# put MODE FOLDER FILE...
put() {
  mode=$1 folder=$2
  shift 2
  mkdir -p "$folder"
  install -m "$mode" "$@" "$folder"
}

# relative FROM TO: the path from one folder to another.
relative() {
  from=$(cd "$1" && pwd) to=$(cd "$2" && pwd)/ up=
  while [ "${to#"$from"/}" = "$to" ]; do from=${from%/*} up=../$up; done
  path=$up${to#"$from"/}.
  echo "${path%/.}"
}

# Cargo's archive exposes every symbol of Rust's runtime and of our dependencies, which would clash with
# another Rust library's. So it is linked into one object, in which only imcp_* stays global.
# No --gc-sections: with it, ld makes weak references to newer libc functions strong.
static_library() {
  object=$built/indusagi_mcp.o
  # shellcheck disable=SC2046 # one option for each symbol
  $LD --relocatable --force-group-allocation --strip-debug $(sed -n 's/^imcp_/--require-defined=&/p' packaging/abi.txt) \
    "$built/libindusagi_mcp.a" -o "$object"
  $OBJCOPY --wildcard --keep-global-symbol='imcp_*' --remove-section='.llvm*' "$object"
  rm -f "$lib/libindusagi_mcp.a"
  $AR rcsD "$lib/libindusagi_mcp.a" "$object"
  chmod 644 "$lib/libindusagi_mcp.a"
}

put 644 "$include" include/*.h include/*.hpp
put 644 "$include/indusagi_mcp" include/indusagi_mcp/*
put 644 "$DESTDIR$PREFIX/share/licenses/indusagi-mcp" LICENSE-*

# bindings/c/build.rs gives the library the name by which programs load it.
case $triple in
  *-windows-*)
    put 755 "$bin" "$built/indusagi-mcp.exe" "$built/indusagi_mcp.dll"
    put 644 "$lib" "$built/libindusagi_mcp.dll.a"
    shared=$(relative "$lib" "$bin")/indusagi_mcp.dll soname=
    ;;
  *-darwin)
    shared=libindusagi_mcp.dylib soname=@rpath/libindusagi_mcp.dylib
    put 755 "$bin" "$built/indusagi-mcp"
    put 755 "$lib" "$built/$shared"
    ;;
  *)
    shared=libindusagi_mcp.so.$VERSION soname=libindusagi_mcp.so.0
    put 755 "$bin" "$built/indusagi-mcp"
    mkdir -p "$lib"
    install -m 755 "$built/libindusagi_mcp.so" "$lib/$shared"
    ln -sf "$shared" "$lib/$soname"
    ln -sf "$soname" "$lib/libindusagi_mcp.so"
    [ -z "$STATIC" ] || static_library
    ;;
esac

# The pkg-config and CMake files name only relative paths, so an installed tree can be moved.
for file in pkgconfig/indusagi-mcp.pc cmake/indusagi-mcp/indusagi-mcp-config.cmake \
  cmake/indusagi-mcp/indusagi-mcp-config-version.cmake; do
  mkdir -p "$lib/${file%/*}"
  sed -e "s|@VERSION@|$VERSION|" -e "s|@SHARED@|$shared|" -e "s|@SONAME@|$soname|" \
    -e "s|@INCLUDE_FROM_LIB@|$(relative "$lib" "$include")|" "packaging/${file##*/}.in" >"$lib/$file"
  chmod 644 "$lib/$file"
done
