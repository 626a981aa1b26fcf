#!/bin/sh
# Usage: deps.sh PURPOSE...   Installs what packages.txt lists for these purposes, if it is missing.
set -eu
purposes=" $* "
table=${0%/*}/packages.txt

packages() {
	while read -r purpose debian fedora arch; do
		case $1 in debian) name=$debian ;; fedora) name=$fedora ;; arch) name=$arch ;; esac
		case $purposes in *" $purpose "*) [ "$name" = - ] || printf '%s ' "$name" ;; esac
	done <"$table"
}

if ! command -v apt-get >/dev/null; then
	echo "There is no apt here, so nothing was installed. pmuprobe needs:"
	echo "  Fedora: sudo dnf install $(packages fedora)"
	echo "  Arch:   sudo pacman -S --needed $(packages arch)"
	exit 0
fi

missing=
for package in $(packages debian); do
	case $(dpkg-query -W -f '${db:Status-Status} ' "$package" 2>/dev/null) in
	installed* | *" installed"*) ;;
	*) missing="$missing $package" ;;
	esac
done
[ -n "$missing" ] || exit 0

echo "Installing$missing"
sudo=
if [ "$(id -u)" != 0 ]; then
	sudo=sudo
	if ! command -v sudo >/dev/null; then
		echo "There is no sudo here. As root, run: apt-get install$missing" >&2
		exit 1
	fi
fi
# One unreachable third-party source fails the update, and need not fail the installation.
$sudo apt-get update -qq || true
$sudo env DEBIAN_FRONTEND=noninteractive apt-get install -qq --no-install-recommends $missing
