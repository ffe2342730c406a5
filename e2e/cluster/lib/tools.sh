# shellcheck shell=bash
# Fetches the cluster's programs into CLUSTER_TOOLS. Needs no root, and installs nothing on the host.
#
# Each part lives in a directory named after what it is made from. A changed list therefore makes a
# new directory, and a cluster that runs from the old one is not disturbed.

KUBERNETES_PACKAGES=(kubernetes-{server,node,client}"=$KUBERNETES_VERSION")
PROGRAM_PACKAGES=(minio-server=2025.01.20.14.49.07 minio-client coredns jq shellcheck socat)
CLIENT_PACKAGES=(awscli=2 openssh)
BACKUP_PACKAGES=(rclone=1.73 age)
PACKAGING_PACKAGES=(kubernetes-helm=4 actionlint cargo-deny=0.19 skopeo lua=5.1)
OLDER_MINIO_PACKAGES=(minio-server=2024.12.18.13.15.44)
DEBIAN_PACKAGES=(busybox-static containerd containernetworking-plugins etcd-server iproute2 iptables runc
  ldap-utils slapd)
PROMETHEUS_PACKAGES=(prometheus)
SERVICE_PACKAGES=(curl glewlwyd nats-server redis-server redis-tools rnbyc sqlite3)

part_path() { echo "$CLUSTER_TOOLS/$1-$(sha256sum <<<"${*:2}" | cut -c1-10)"; }

KUBERNETES=$(part_path kubernetes "${KUBERNETES_PACKAGES[@]}")
PROGRAMS=$(part_path programs "${PROGRAM_PACKAGES[@]}")
CLIENTS=$(part_path clients "${CLIENT_PACKAGES[@]}")
BACKUP=$(part_path backup "${BACKUP_PACKAGES[@]}")
PACKAGING=$(part_path packaging "${PACKAGING_PACKAGES[@]}")
OLDER_MINIO=$(part_path older-minio "${OLDER_MINIO_PACKAGES[@]}")
DEBIAN=$(part_path debian "${DEBIAN_PACKAGES[@]}")
PROMETHEUS=$(part_path prometheus "${PROMETHEUS_PACKAGES[@]}")
SERVICES=$(part_path services "${SERVICE_PACKAGES[@]}")
BIN=$(part_path bin "${KUBERNETES##*/}" "${PROGRAMS##*/}" "${PROMETHEUS##*/}" "${CLIENTS##*/}" "${PACKAGING##*/}" \
  "${BACKUP##*/}")
IMAGES=$(part_path images "${PROGRAMS##*/}" "${OLDER_MINIO##*/}" "${DEBIAN##*/}" "${PROMETHEUS##*/}" \
  "${BACKUP##*/}" "${SERVICES##*/}" "$(cat "$HERE/pack-images" "$HERE/../../deploy/pack-image")")

# install_part DIRECTORY WHAT FUNCTION [ARGUMENT...]
# The stamp is written last, so an interrupted install starts again.
install_part() {
  local directory=$1 what=$2 log=$1.log
  [[ ! -e $directory/.complete ]] || return 0
  umask 022
  mkdir -p "$CLUSTER_TOOLS"
  require_trusted "$CLUSTER_TOOLS"
  (
    flock 9
    [[ ! -e $directory/.complete ]] || exit 0
    say "$what"
    rm -rf "$directory"
    exec 8>&2
    trap '[[ -e $directory/.complete ]] || { tail -n 20 "$log"; say "failed: $what (log: $log)"; } >&8 2>&8' EXIT
    "$3" "$directory" "${@:4}" >"$log" 2>&1
    touch "$directory/.complete"
    rm "$log"
  ) 9<"$CLUSTER_TOOLS"
}

from_conda() {
  local conda
  conda=$(type -P micromamba || type -P mamba || type -P conda) ||
    die "needs micromamba, mamba or conda on PATH. micromamba is one file and needs no root:" \
      "see https://mamba.readthedocs.io/en/latest/installation/micromamba-installation.html"
  # These keep its downloads with the tools, so that one directory holds everything.
  CONDA_PKGS_DIRS=$CLUSTER_TOOLS/downloads/packages XDG_CACHE_HOME=$CLUSTER_TOOLS/downloads \
    "$conda" create --yes --quiet --prefix "$1" --override-channels --channel conda-forge "${@:2}"
}

# apt runs with the host's sources but with lists of its own, and believes that nothing is installed,
# so that it names every library that the packages need.
from_debian() {
  local directory=$1 apt=$1/apt libraries package
  shift
  mkdir -p "$apt"/{lists/partial,cache,packages}
  touch "$apt/status"
  cat >"$apt/config" <<CONF
#clear APT::Update::Pre-Invoke;
#clear APT::Update::Post-Invoke;
#clear APT::Update::Post-Invoke-Success;
APT::Sandbox::User "$(id -un)";
Dir::Cache "$apt/cache";
Dir::State "$apt";
Dir::State::lists "$apt/lists";
Dir::State::status "$apt/status";
CONF
  # An unrelated source may be unreachable; a package that is missing fails below.
  apt-get -c "$apt/config" update || true
  apt-get -c "$apt/config" install --simulate --no-install-recommends "$@" >"$apt/plan"
  # The C library has to match the host's loader.
  mapfile -t libraries < <(sed -n 's/^Inst \(lib[^ ]*\) .*/\1/p' "$apt/plan" | grep -vx libc6)
  (cd "$apt/packages" && apt-get -c "$apt/config" download "$@" "${libraries[@]}")
  for package in "$apt"/packages/*.deb; do dpkg-deb --extract "$package" "$directory"; done
  rm -rf "$apt"
}

unpack_daemons() {
  local link
  from_debian "$@"
  # The package leaves these links to update-alternatives.
  for link in ip{,6}tables{,-save,-restore}; do ln -sf xtables-nft-multi "$1/usr/sbin/$link"; done
}

link_programs() {
  mkdir "$1"
  ln -sr "$KUBERNETES/bin/kubectl" "$PROGRAMS"/bin/{jq,mc,minio,shellcheck} "$PROMETHEUS/usr/bin/promtool" \
    "$CLIENTS"/bin/{aws,sftp,ssh,ssh-keygen} "$PACKAGING"/bin/{actionlint,cargo-deny,helm,lua,skopeo} \
    "$BACKUP"/bin/{age,rclone} "$1"
}

debian_libraries() { echo "$DEBIAN/usr/lib/$(uname -m)-linux-gnu:$DEBIAN/lib/$(uname -m)-linux-gnu"; }

pack_images() {
  "$HERE/pack-images" "$1" "$PROGRAMS" "$OLDER_MINIO" "$DEBIAN" "$PROMETHEUS" "$BACKUP" "$SERVICES"
}

install_dev_tools() {
  command -v apt-get >/dev/null ||
    die "takes containerd, etcd and Prometheus from Debian's packages, and this host has no apt-get: use a Debian VM"
  install_part "$KUBERNETES" "fetching Kubernetes $KUBERNETES_VERSION from conda-forge" \
    from_conda "${KUBERNETES_PACKAGES[@]}"
  install_part "$PROGRAMS" "fetching MinIO, mc, CoreDNS and small programs from conda-forge" \
    from_conda "${PROGRAM_PACKAGES[@]}"
  install_part "$PROMETHEUS" "unpacking Prometheus from Debian's package" from_debian "${PROMETHEUS_PACKAGES[@]}"
  install_part "$CLIENTS" "fetching the AWS CLI and OpenSSH from conda-forge" from_conda "${CLIENT_PACKAGES[@]}"
  install_part "$PACKAGING" "fetching Helm, skopeo, Lua and two linters from conda-forge" \
    from_conda "${PACKAGING_PACKAGES[@]}"
  install_part "$BACKUP" "fetching rclone and age from conda-forge" from_conda "${BACKUP_PACKAGES[@]}"
  install_part "$BIN" "linking the programs into one directory" link_programs
}

install_tools() {
  install_dev_tools
  install_part "$OLDER_MINIO" "fetching an older MinIO from conda-forge" from_conda "${OLDER_MINIO_PACKAGES[@]}"
  install_part "$DEBIAN" "unpacking containerd, runc, etcd and others from Debian's packages" \
    unpack_daemons "${DEBIAN_PACKAGES[@]}"
  install_part "$SERVICES" "unpacking Glewlwyd, Redis and NATS from Debian's packages" from_debian "${SERVICE_PACKAGES[@]}"
  install_part "$IMAGES" "packing the images" pack_images
}

# The environment of everything in the cluster, as assignments that a shell can read.
tools_environment() {
  printf '%s=%q\n' \
    PATH "$KUBERNETES/bin:$BIN:$DEBIAN/usr/bin:$DEBIAN/usr/sbin:$DEBIAN/bin:$DEBIAN/sbin:/usr/sbin:/usr/bin:/sbin:/bin" \
    LD_LIBRARY_PATH "$(debian_libraries)" \
    XTABLES_LIBDIR "$DEBIAN/usr/lib/$(uname -m)-linux-gnu/xtables" \
    CNI_PLUGINS "$DEBIAN/usr/lib/cni" \
    COREDNS "$PROGRAMS/bin/coredns" \
    SOCAT "$PROGRAMS/bin/socat" \
    IMAGES "$IMAGES"
}
