#!/bin/sh
# Installs the compilers that are missing, saying which. With `boards`, every board's; with
# `test`, the emulators that the tests compare with too, and a browser; with `browser`, that
# browser; with `lint`, the linters too.
set -eu
cd "$(dirname "$0")"
. ./system.sh

rust_needed=$(sed -n 's/^rust-version = "\(.*\)"/\1/p' ../simulator/Cargo.toml)

is_new_enough() {
    [ -n "$1" ] && [ "$(printf '%s\n' "$rust_needed" "$1" | sort -V | sed 1q)" = "$rust_needed" ]
}

has_rust() {
    is_new_enough "$(cargo --version 2>/dev/null | cut -d' ' -f2)"
}

install_rust() {
    what="Rust $rust_needed or later (https://rustup.rs)"
    has apt-get || has rustup || fail "Please install $what, then run make again."
    if ! has rustup; then
        apt_update
        # Debian 12's own Rust is too old. It has a newer one under another name, but that cannot
        # be installed beside it.
        for suffix in "" -web; do
            if ! has rustc && is_new_enough "$(apt_version "rustc$suffix")"; then
                apt_install Rust "cargo$suffix" "rustc$suffix"
                return
            fi
        done
        has curl || apt_install curl curl ca-certificates
        echo "Installing rustup into ~/.cargo"
        curl --proto '=https' --tlsv1.2 -sSf https://sh.rustup.rs |
            sh -s -- -y --no-modify-path --default-toolchain none
    fi
    echo "Installing stable Rust with rustup"
    rustup toolchain install stable
    hash -r # the shell remembers where the old cargo was
    rustup default >/dev/null 2>&1 || rustup default stable
    has_rust || fail "Please make $what the default: rustup default stable"
}

has cc || apt_install "a C compiler" build-essential
has arm-none-eabi-gcc || apt_install "the ARM cross compiler, arm-none-eabi-gcc" gcc-arm-none-eabi
has_rust || install_rust

if [ -n "${1:-}" ]; then
    has avr-gcc || apt_install "the AVR cross compiler, avr-gcc" gcc-avr avr-libc
    has riscv64-unknown-elf-gcc ||
        apt_install "the RISC-V cross compiler" gcc-riscv64-unknown-elf picolibc-riscv64-unknown-elf
    has clang || apt_install clang clang
    has ld.lld || apt_install "LLVM's linker, ld.lld" lld
    [ -f "$(avr-gcc -print-file-name=libc.a)" ] || apt_install "the AVR's C library" avr-libc
fi

if [ "${1:-}" = test ]; then
    has cmake || apt_install "CMake, for an example" cmake
    has mspdebug || apt_install mspdebug mspdebug
    has ngspice || apt_install "ngspice, for the amplifiers" ngspice
    has qemu-system-arm || apt_install "QEMU for ARM" qemu-system-arm
    echo '#include <simavr/sim_avr.h>' | cc -E - >/dev/null 2>&1 ||
        apt_install "simavr's library" libsimavr-dev
fi

if [ "${1:-}" = test ] || [ "${1:-}" = browser ]; then
    has chromium || apt_install "Chromium, for the viewer's tests" chromium fonts-dejavu-core
fi

if [ "${1:-}" = lint ]; then
    has clang-format || apt_install clang-format clang-format
    if ! { cargo clippy --version && cargo fmt --version; } >/dev/null 2>&1; then
        if has rustup; then
            echo "Installing clippy and rustfmt with rustup"
            rustup component add clippy rustfmt
        elif dpkg -s rustc-web >/dev/null 2>&1; then
            apt_install "clippy and rustfmt" rust-web-clippy rustfmt-web
        else
            apt_install "clippy and rustfmt" rust-clippy rustfmt
        fi
    fi
fi
