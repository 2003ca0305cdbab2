#!/bin/sh
# Makes SQLite's amalgamation in the folder $1, from Debian 12's source package. It needs apt and
# tclsh, but not root. The amalgamation from sqlite.org serves as well.
set -eu

work=$(mktemp -d)
trap 'rm -rf "$work"' EXIT
mkdir -p "$work/lists/partial" "$work/cache" "$work/parts" "$work/source"

# shellcheck disable=SC2016 # The variable is apt's.
mirror=$(apt-get indextargets --format '$(REPO_URI)' 'Label: Debian' 'Component: main' | head -n 1)
echo "deb-src ${mirror:-http://deb.debian.org/debian/} bookworm main" >"$work/list"
apt() {
    apt-get -qq -o Dir::Etc::sourcelist="$work/list" -o Dir::Etc::sourceparts="$work/parts" \
        -o Dir::State::lists="$work/lists" -o Dir::Cache="$work/cache" "$@"
}

(
    cd "$work"
    apt update
    apt source --download-only --only-source sqlite3
    cd source
    tar --strip-components=1 --no-same-owner -xf ../sqlite3_*.orig.tar.*
    CC=clang-19 ./configure --quiet --disable-tcl
    make --silent sqlite3.c shell.c
)
mkdir -p "$1"
cp "$work/source/shell.c" "$work/source/sqlite3.h" "$work/source/sqlite3.c" "$1"
