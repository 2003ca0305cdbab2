#!/bin/sh
# Unpacks Debian 13's Mbed TLS for RISC-V into the folder $1. It needs apt, but not root, and
# installs nothing.
set -eu

state=$(mktemp -d)
trap 'rm -rf "$state"' EXIT
mkdir -p "$state/lists/partial"
echo "deb ${MIRROR:-http://deb.debian.org/debian/} trixie main" >"$state/sources.list"
cat >"$state/apt.conf" <<END
APT { Architecture riscv64; Architectures riscv64; };
Dir::Etc { SourceList "$state/sources.list"; SourceParts /dev/null; };
Dir::State { Lists "$state/lists"; Status /dev/null; };
Dir::Cache "$state";
END

apt-get -qq -c "$state/apt.conf" update
(cd "$state" && apt-get -qq -c apt.conf download libmbedtls-dev)
dpkg-deb --extract "$state"/libmbedtls-dev_*.deb "$1"
