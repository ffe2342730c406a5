# shellcheck shell=bash
# The cluster has one cgroup on the host, and each node has one below it. Each is the root of a cgroup
# namespace, so a kubelet sees only its own node and can change nothing above it.

CGROUP_ROOT=/sys/fs/cgroup
CGROUP_CONTROLLERS=(cpu memory pids)

cgroup_v2() { [[ -e $CGROUP_ROOT/cgroup.controllers ]]; }

# Prints the directory of a process's cgroup in each mounted hierarchy.
cgroups_of() {
  local controllers path hierarchy
  while IFS=: read -r _ controllers path; do
    if cgroup_v2; then
      [[ -z $controllers ]] || continue
      hierarchy=$CGROUP_ROOT
    else
      controllers=${controllers#name=}
      hierarchy=$CGROUP_ROOT/${controllers:-unified}
    fi
    [[ ! -d $hierarchy ]] || echo "$hierarchy${path%/}"
  done <"/proc/$1/cgroup"
}

# Moves the calling shell into a cgroup, which is made if need be.
cgroup_enter() {
  local limit
  if [[ ! -d $1 ]]; then
    mkdir "$1"
    # A new v1 cpuset is empty, and takes no process until it is filled.
    for limit in cpuset.cpus cpuset.mems; do
      cgroup_v2 || [[ ! -e $1/$limit ]] || cat "$1/../$limit" >"$1/$limit"
    done
  fi
  echo 0 >"$1/cgroup.procs"
}

cgroup_offers_controllers() {
  local controller
  for controller in "${CGROUP_CONTROLLERS[@]}"; do
    grep -qw "$controller" "$1/cgroup.subtree_control" || return 1
  done
}

# Prints where the cluster's cgroups may go: as close to the caller as possible, so that the caller's
# limits still apply. In v2 a cgroup that holds processes cannot pass controllers on, hence an ancestor.
cgroup_parents() {
  local parent
  if ! cgroup_v2; then
    cgroups_of self
    return
  fi
  parent=$(cgroups_of self)
  until cgroup_offers_controllers "$parent"; do
    [[ $parent != "$CGROUP_ROOT" ]] ||
      die "no cgroup above this process passes on the controllers it needs. Enable them with:" \
        "echo '${CGROUP_CONTROLLERS[*]/#/+}' >$CGROUP_ROOT/cgroup.subtree_control"
    parent=${parent%/*}
  done
  echo "$parent"
}

# cgroup_exec NAME RECORD COMMAND...
# Becomes COMMAND in a new cgroup, and lists in the file RECORD what `cgroup_remove` has to remove.
cgroup_exec() {
  local name=$1 record=$2 parents parent
  shift 2
  # systemd owns the v2 tree and withdraws controllers from cgroups that it did not delegate.
  # It removes the scope when the last process ends.
  if cgroup_v2 && [[ -d /run/systemd/system ]]; then
    echo "$CGROUP_ROOT/system.slice/$name.scope" >"$record"
    exec systemd-run --quiet --collect --scope --slice=system.slice --unit="$name" \
      --property=Delegate=yes --property=TasksMax=infinity -- "$@"
  fi
  parents=$(cgroup_parents)
  while read -r parent; do
    echo "$parent/$name" >>"$record"
    cgroup_enter "$parent/$name"
  done <<<"$parents"
  exec "$@"
}

# The kernel holds a cgroup for a moment after its last process has gone.
cgroup_remove() {
  local directory deadline=$((SECONDS + 30))
  while read -r directory; do
    while [[ -d $directory ]] && ! find "$directory" -depth -type d -delete 2>/dev/null; do
      ((SECONDS < deadline)) || die "cannot remove the cgroup $directory"
      sleep .1
    done
  done <"$1"
}

# In new mount, network and cgroup namespaces, replaces /sys with one that shows those namespaces.
cgroup_take_root() {
  local v2=false available controllers directory hierarchies=()
  cgroup_v2 && v2=true
  while IFS=: read -r _ controllers _; do
    directory=${controllers#name=}
    [[ ! -d $CGROUP_ROOT/${directory:-unified} ]] || hierarchies+=("$controllers")
  done </proc/self/cgroup
  umount --lazy /sys
  mount -t sysfs sysfs /sys

  if $v2; then
    mount -t cgroup2 cgroup2 "$CGROUP_ROOT"
    # A cgroup can pass controllers on only once it holds no process, so the caller must be alone in it.
    cgroup_enter "$CGROUP_ROOT/daemons"
    read -ra available <"$CGROUP_ROOT/cgroup.controllers"
    echo "${available[*]/#/+}" >"$CGROUP_ROOT/cgroup.subtree_control"
    return
  fi
  mount -t tmpfs tmpfs "$CGROUP_ROOT"
  for controllers in "${hierarchies[@]}"; do
    directory=${controllers#name=}
    directory=$CGROUP_ROOT/${directory:-unified}
    mkdir "$directory"
    case $controllers in
      '') mount -t cgroup2 cgroup2 "$directory" ;;
      name=*) mount -t cgroup -o "none,$controllers" cgroup "$directory" ;;
      *) mount -t cgroup -o "$controllers" cgroup "$directory" ;;
    esac
  done
}

# Moves the calling shell into a cgroup directly below the root of its cgroup namespace.
cgroup_enter_child() {
  local hierarchy
  if cgroup_v2; then
    cgroup_enter "$CGROUP_ROOT/$1"
  else
    for hierarchy in "$CGROUP_ROOT"/*; do cgroup_enter "$hierarchy/$1"; done
  fi
}
