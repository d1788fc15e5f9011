# shellcheck shell=sh
# Installing system packages, for the other scripts to source.

has() {
    command -v "$1" >/dev/null 2>&1
}

fail() {
    echo "$*" >&2
    exit 1
}

as_root() {
    if [ "$(id -u)" = 0 ]; then
        "$@"
    elif has sudo; then
        sudo "$@"
    else
        fail "This needs root, and there is no sudo. As root, run: $*"
    fi
}

apt_update() {
    if [ -z "${apt_updated:-}" ]; then
        # One unreachable third-party source should not stop what the others can supply.
        as_root apt-get update -qq || true
        apt_updated=yes
    fi
}

# apt_install WHAT PACKAGE...: on any system but Debian or Ubuntu, names WHAT and stops.
apt_install() {
    what=$1
    shift
    has apt-get || fail "Please install $what, then run make again. (Debian's packages: $*)"
    echo "Installing $what: apt-get install $*"
    apt_update
    as_root env DEBIAN_FRONTEND=noninteractive apt-get install -y -qq --no-remove --no-install-recommends "$@" >/dev/null
}

# The version of a package that apt would install, if there is one.
apt_version() {
    LC_ALL=C apt-cache policy "$1" 2>/dev/null | sed -n 's/ *Candidate: \([0-9].*\)/\1/p'
}
