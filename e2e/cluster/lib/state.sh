# shellcheck shell=bash
# The directory CLUSTER_STATE: making, locking and removing it, and what it says about the cluster.

STATE_MARKER=$CLUSTER_STATE/.tenantry-cluster

# Root runs programs from these paths and deletes below them, so nobody else may be able to swap a
# directory on the way for a link. In a sticky directory such as /tmp, only an entry's owner can.
require_trusted() {
  local path=$1 owner mode
  while :; do
    [[ -d $path && ! -L $path ]] || die "$path is not a directory"
    read -r owner mode < <(stat -c '%u %a' "$path")
    ((owner == 0 || owner == INVOKER)) || die "will not use $1: $path belongs to another user"
    if [[ $path == "$1" && ${2:-} != as-parent ]]; then mode=$((8#$mode & 8#777)); else mode=$((8#$mode)); fi
    ((!(mode & 8#002) || mode & 8#1000)) || die "will not use $1: anyone can write to $path"
    [[ $path != / ]] || return 0
    path=$(dirname "$path")
  done
}

state_exists() { [[ -e $CLUSTER_STATE || -L $CLUSTER_STATE ]]; }

require_own_state() {
  [[ -f $STATE_MARKER && $(stat -c %u "$CLUSTER_STATE") == 0 ]] ||
    die "$CLUSTER_STATE was not made by this script, and is left alone. Set CLUSTER_STATE to a path that does not exist yet"
  require_trusted "$CLUSTER_STATE"
}

# Makes the directory if need be, and holds it on descriptor 9 against any other `up` or `down`.
lock_state() {
  local fresh
  while :; do
    if ! state_exists; then
      require_trusted "$(dirname "$CLUSTER_STATE")" as-parent
      # Renamed into place, so that it is never seen without its marker.
      fresh=$(mktemp -d "$CLUSTER_STATE.XXXXXX")
      chmod 755 "$fresh"
      touch "$fresh/${STATE_MARKER##*/}"
      mv --no-clobber --no-target-directory "$fresh" "$CLUSTER_STATE" 2>/dev/null || true
      rm -rf "$fresh"
    fi
    require_own_state
    exec 9<"$CLUSTER_STATE"
    flock --nonblock 9 || { say "waiting for another 'up' or 'down'" && flock 9; }
    # The holder may have removed the directory meanwhile.
    [[ ! /dev/fd/9 -ef $CLUSTER_STATE ]] || return 0
  done
}

empty_state() {
  find "$CLUSTER_STATE" -mindepth 1 -maxdepth 1 ! -name "${STATE_MARKER##*/}" -exec rm -rf --one-file-system {} +
}

remove_state() {
  empty_state
  rm "$STATE_MARKER"
  rmdir "$CLUSTER_STATE"
}

# Prints what tells a live process from any that gets its ID later, also after a reboot.
process_identity() {
  local stat fields
  { read -r stat <"/proc/$1/stat"; } 2>/dev/null || return 1
  read -ra fields <<<"${stat##*) }"
  [[ ${fields[0]} != Z ]] && echo "$1 ${fields[19]} $(</proc/sys/kernel/random/boot_id)"
}

# Prints the host's ID for the first process of the cluster's PID namespace, if it lives.
init_pid() {
  local identity
  { read -r identity <"$CLUSTER_STATE/init"; } 2>/dev/null &&
    [[ $identity == "$(process_identity "${identity%% *}")" ]] && echo "${identity%% *}"
}

running() { [[ -e $CLUSTER_STATE/kubeconfig ]] && init_pid >/dev/null; }

require_running() {
  running || die "no cluster is running at $CLUSTER_STATE"
  require_own_state
}
