# shellcheck shell=bash
# Starting the cluster's long-lived processes.

# A daemon that kept one of the caller's pipes open would make the caller's reader wait for ever.
close_inherited_files() {
  local file descriptor
  for file in /proc/self/fd/*; do
    descriptor=${file##*/}
    # bash reads the script from 255.
    ((descriptor <= 2 || descriptor == 255)) || exec {descriptor}>&-
  done
}

# start NAME COMMAND...
# An exit during the boot fails the boot. Later, the daemon is restarted, as an init system would.
start() {
  local name=$1
  shift
  while :; do
    # A background job ignores SIGINT and SIGQUIT, and pods would inherit that.
    env --default-signal "$@" || true
    [[ -e $CLUSTER_STATE/booted ]] || { echo "$name" >>"$CLUSTER_STATE/failed" && break; }
    sleep 1
  done >>"$CLUSTER_STATE/log/$name" 2>&1 &
}
