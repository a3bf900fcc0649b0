#!/usr/bin/env bash
# Installs those of the named programs that are missing:
#
#   scripts/install.sh postgresql redis rnacos ...
#
# Packages come from apt, Homebrew or conda-forge (by micromamba). All else goes
# into the user's cache folder; --bin prints the part of it to put on PATH.
set -euo pipefail

rnacos_version=0.8.8 # as in internal/nacos/nacostest
golangci_version=v2.15.0
typescript_version=7.1.2
oldest_postgresql=14

if [[ $OSTYPE == darwin* ]]; then
  cache=$HOME/Library/Caches/sluice
else
  cache=${XDG_CACHE_HOME:-$HOME/.cache}/sluice
fi
PATH=$cache/bin:$PATH:/usr/sbin:$HOME/.cargo/bin

have() { command -v "$1" >/dev/null; }
say() { echo "install.sh: $*" >&2; }
link() { mkdir -p "$cache/bin" && ln -sf "$1" "$cache/bin/"; }

apt_install() {
  local sudo=()
  ((EUID == 0)) || sudo=(sudo)
  # Debian would start this one on every interface, and it cannot run merely unpacked. A masked unit stays stopped.
  if [[ $1 == prometheus-alertmanager && -d /run/systemd/system ]]; then
    "${sudo[@]}" systemctl mask "$1.service" || return
  fi
  "${sudo[@]}" apt-get update -qq &&
    "${sudo[@]}" env DEBIAN_FRONTEND=noninteractive apt-get install -qq -y --no-install-recommends "$1"
}

# package APT BREW CONDA [FOLDER] installs by the first means that works; "-" means no such package.
# It asks for a password only when nothing else can do.
package() {
  local apt=$1 brew=$2 conda=$3 folder=${4:-$cache/$3} means=
  [[ $apt == - ]] || means+=" or apt with root or sudo"
  [[ $brew == - ]] || means+=" or Homebrew"
  [[ $conda == - ]] || means+=" or micromamba"
  have apt-get || apt=-
  have brew || brew=-
  have micromamba || conda=-
  say "installing $name"
  if [[ $apt != - ]] && { ((EUID == 0)) || sudo -n true 2>/dev/null; }; then
    apt_install "$apt" && return
    apt=-
  fi
  [[ $brew != - ]] && brew install "$brew" && return
  [[ $conda != - ]] && (umask 022 && micromamba create -q -y -p "$folder" --override-channels -c conda-forge "$conda") && return
  [[ $apt != - && -t 0 ]] && have sudo && apt_install "$apt" && return
  say "cannot install $name: that takes ${means# or }. Install that, or $name itself, then run this again."
  exit 1
}

# program 'COMMAND...' APT BREW CONDA makes sure that the commands are on PATH.
program() {
  have "${1%% *}" && return
  package "$2" "$3" "$4"
  local command
  for command in $1; do
    have "$command" || link "$cache/$4/bin/$command"
  done
}

install_postgresql() {
  # Root runs the server under another account, which cannot read root's own cache.
  local folder=$cache/postgresql postgres
  ((EUID != 0)) || folder=/var/cache/sluice/postgresql
  # internal/console/store/privatepg looks in the same places.
  for postgres in "$(command -v postgres)" "$folder/bin/postgres" /usr/{lib/postgresql/,pgsql-}*/bin/postgres \
    {/opt/homebrew,/usr/local,/home/linuxbrew/.linuxbrew}/opt/postgresql*/bin/postgres; do
    [[ -x $postgres && $("$postgres" --version) =~ \)\ ([0-9]+) ]] && ((BASH_REMATCH[1] >= oldest_postgresql)) && return
  done
  package postgresql postgresql@17 postgresql "$folder"
}

install_chromium() {
  have google-chrome || [[ -d /Applications/Chromium.app || -d "/Applications/Google Chrome.app" ]] || have chromium-browser ||
    have chromium || package chromium google-chrome -
}

install_rnacos() {
  local folder=$cache/rnacos-$rnacos_version
  [[ -x $folder/bin/rnacos ]] && return
  have cargo || name=rust package - rust rust
  say "building r-nacos, which takes some minutes, once"
  PATH=$PATH:$cache/rust/bin CARGO_PROFILE_DEV_DEBUG=false \
    cargo install rnacos --quiet --version "$rnacos_version" --locked --debug --root "$folder"
}

install_golangci_lint() {
  local folder=$cache/golangci-lint-$golangci_version
  if [[ ! -x $folder/golangci-lint ]]; then
    say "building golangci-lint, once"
    GOBIN=$folder go install "github.com/golangci/golangci-lint/v2/cmd/golangci-lint@$golangci_version"
  fi
  link "$folder/golangci-lint"
}

install_typescript() {
  local folder=$cache/typescript-$typescript_version
  if [[ ! -x $folder/node_modules/.bin/tsc ]]; then
    name=node program 'npm node' npm node nodejs
    npm install --silent --no-audit --no-fund --prefix "$folder" "typescript@$typescript_version"
  fi
  link "$folder/node_modules/.bin/tsc"
}

# Debian's package would start a server, and conda-forge's has no promtool. So Debian's is only unpacked.
install_prometheus() {
  have prometheus && have promtool && return
  if ! have apt-get; then
    package - prometheus -
    return
  fi
  say "unpacking prometheus"
  local folder=$cache/prometheus
  mkdir -p "$folder"
  ((EUID != 0)) || apt-get update -qq
  (cd "$folder" && apt-get download -qq -o APT::Sandbox::User=root prometheus && dpkg-deb --extract prometheus_*.deb . && rm prometheus_*.deb)
  link "$folder/usr/bin/prometheus"
  link "$folder/usr/bin/promtool"
}

for name; do
  case $name in
    --bin) echo "$cache/bin" ;;
    redis) program redis-server redis-server redis redis-server ;;
    pgbouncer) program pgbouncer pgbouncer pgbouncer pgbouncer ;;
    nginx) program nginx nginx nginx nginx ;;
    wrk) program wrk wrk wrk - ;;
    h2load) program h2load nghttp2-client nghttp2 nghttp2 ;;
    openssl) program openssl openssl openssl openssl ;;
    traefik) program traefik - traefik traefik ;;
    caddy) program caddy - caddy caddy ;; # Debian's would start a server
    node) program node nodejs node nodejs ;;
    python) program python3 python3 python python ;;
    helm) program helm - helm kubernetes-helm ;;
    etcd) program etcd - etcd etcd ;;
    kube-apiserver) program kube-apiserver - - kubernetes-server ;;
    alertmanager) program prometheus-alertmanager prometheus-alertmanager - - ;;
    maven)
      program 'javac java' default-jdk-headless openjdk openjdk
      program mvn maven maven maven
      ;;
    postgresql | prometheus | chromium | rnacos | golangci-lint | typescript) "install_${name//-/_}" ;;
    *) say "no recipe for $name" && exit 2 ;;
  esac
done
