# shellcheck shell=sh disable=SC2034
# The Debian packages that each job needs, and how to get them. Read by try and .ci/run.
# NAME:COMMAND is left out if COMMAND is on PATH, wherever it came from.

libraries="libelf-dev libdw-dev libjansson-dev libzstd-dev zlib1g-dev nettle-dev libiberty-dev
    libcapstone-dev libncurses-dev libcurl4-openssl-dev libbpf-dev libutf8proc-dev
    libdebuginfod-dev libcunit1-dev"
build_packages="build-essential autoconf automake pkg-config:pkg-config $libraries sbcl:sbcl"
test_packages="nodejs:node npm:npm sbcl-source ecl libgmp-dev libgc-dev libffi-dev libatomic-ops-dev
    cl-ppcre cl-ironclad cl-hunchentoot linux-perf:perf chromium:chromium graphviz libxml2-utils
    golang-go:go libdevel-nytprof-perl emacs-nox:emacs slime tmux wrk time clang lld rustc:rustc dwz
    libc6-dbg clisp xz-utils procps man-db zsh fish openssl:openssl cl-swank locales
    cl-named-readtables cl-launch musl-tools firefox-esr:firefox-esr debuginfod iproute2 cafeobj
    postgresql cl-postmodern cl-split-sequence"
check_packages="clang-format clang-tidy shellcheck libclang-rt-14-dev debhelper"
aarch64_packages="gcc-aarch64-linux-gnu libc6-dev-arm64-cross qemu-user"
guest_packages="qemu-system-arm qemu-system-x86 mmdebstrap cpio e2fsprogs kmod"

say() {
    printf '==> %s\n' "$*" >&2
}

as_root() {
    if [ "$(id -u)" = 0 ]; then
        "$@"
    elif command -v sudo >/dev/null; then
        say "through sudo: $*"
        sudo env PATH="$PATH" "$@"
    else
        say "sudo was not found; as root, run: $*"
        return 1
    fi
}

is_installed() {
    case $1 in
    *:*) command -v "${1#*:}" >/dev/null ;;
    *) dpkg-query -W -f '${db:Status-Status}\n' "$1" 2>/dev/null | grep -qx installed ;;
    esac
}

# Installs what is missing of the lists given.
install_packages() {
    if ! command -v apt-get >/dev/null; then
        say "there is no apt-get, so nothing is installed; docs/install.md lists what is needed"
        return
    fi
    missing=
    # shellcheck disable=SC2048
    for package in $*; do
        is_installed "$package" || missing="$missing ${package%:*}"
    done
    [ -n "$missing" ] || return 0
    say "installing$missing"
    as_root apt-get -q -o Acquire::Retries=3 update || say "some package lists were not updated"
    # shellcheck disable=SC2086
    as_root env DEBIAN_FRONTEND=noninteractive apt-get -q -y -o Acquire::Retries=3 \
        -o DPkg::Lock::Timeout=300 install --no-install-recommends $missing
}

install_node_modules() {
    npm ls >/dev/null 2>&1 && return
    say "installing the test tools of package.json in node_modules"
    npm ci --no-audit --no-fund --ignore-scripts
}
