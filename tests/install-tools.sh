#!/bin/sh
# Installs the programs that tests start, where it can: from Debian's packages as root, else from
# conda-forge into .cache/tools. A test whose program is still missing is skipped, or fails in CI.
set -u
cd "$(dirname "$0")/.." || exit
tools=$PWD/.cache/tools
for folder in /usr/lib/postgresql/*/bin /usr/sbin "$tools/bin"; do PATH=$PATH:$folder; done

# Takes PROGRAM:PACKAGE pairs, and prints the packages whose programs are missing.
missing() {
    for pair in "$@"; do
        command -v "${pair%%:*}" > /dev/null || printf '%s ' "${pair#*:}"
    done
}

packages=$(missing redis-server:redis-server initdb:postgresql chromium:chromium g++:g++ git:git \
    eu-stack:elfutils)
packages=$packages$(missing ctest:cmake make:make ccache:ccache nginx:nginx openssl:openssl)
# It brings the sources too, which the benchmark of builds compiles.
[ -d /usr/include/gtest ] || packages="$packages libgtest-dev"
if [ -n "$packages" ] && [ "$(id -u)" = 0 ] && command -v apt-get > /dev/null; then
    apt-get update -qq
    # shellcheck disable=SC2086
    DEBIAN_FRONTEND=noninteractive apt-get install -y -qq $packages fonts-noto-cjk > /dev/null
    for folder in /usr/lib/postgresql/*/bin; do PATH=$PATH:$folder; done
fi

packages=$(missing redis-server:redis-server initdb:postgresql eu-stack:elfutils \
    ccache:ccache nginx:nginx docker-compose:docker-compose actionlint:actionlint)
if [ -n "$packages" ] && command -v micromamba > /dev/null; then
    if [ -d "$tools/conda-meta" ]; then action=install; else action=create; fi
    # shellcheck disable=SC2086
    micromamba "$action" --yes --quiet --prefix "$tools" --channel conda-forge $packages
fi

absent=$(missing redis-server:Redis initdb:PostgreSQL chromium:Chromium eu-stack:elfutils \
    ccache:ccache nginx:nginx docker-compose:docker-compose actionlint:actionlint)
[ -z "$absent" ] || echo "Not installed, so their tests can't run: $absent"
