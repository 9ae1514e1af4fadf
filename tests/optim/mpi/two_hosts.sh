#!/usr/bin/env bash
# two_hosts.sh PROGRAM [ARGUMENT...], or --probe to learn whether this user can make the hosts.
# Runs a job with one rank on each of two hosts, and prints last on standard error how many bytes the second
# host has sent. The hosts are network namespaces, joined by a virtual cable and by nothing else. They have no
# names outside, so they vanish with their processes. SLOW_CABLE may hold the arguments of slow_cable.py.
set -euo pipefail
PATH=$PATH:/usr/sbin:/sbin
self=$(realpath "${BASH_SOURCE[0]}")

case $1 in
  --as-ssh) # How mpirun reaches the second host: HOST COMMAND...
    exec nsenter --target "$SECOND_HOST" --net --uts sh -c "${*:3}"
    ;;
  --on-first-host) shift ;;
  *)
    as_root=()
    ((EUID == 0)) || as_root=(--user --map-root-user)
    exec unshare "${as_root[@]}" --net --uts "$self" --on-first-host "$@"
    ;;
esac

folder=$(mktemp -d)
# The second host lives until this script's end closes its standard input.
coproc unshare --net --uts sh -c 'echo ready && exec cat'
export SECOND_HOST=$COPROC_PID
trap 'rm -rf "$folder"' EXIT
read -r -u "${COPROC[0]}"

if [[ -n ${SLOW_CABLE:-} ]]; then
  mkfifo "$folder/ready"
  read -ra slowness <<<"$SLOW_CABLE"
  exec 7> >("${self%/*}/slow_cable.py" "${slowness[@]}" >"$folder/ready")
  read -r <"$folder/ready"
  ip link set cable mtu 65000
  ip link set far mtu 65000 netns "$SECOND_HOST"
  "$self" --as-ssh 10.0.0.2 ip link set far name cable
else
  ip link add cable type veth peer name cable netns "$SECOND_HOST"
fi
set_up() { echo "hostname $1 && ip link set lo up && ip address add $2/24 dev cable && ip link set cable up"; }
sh -c "$(set_up first 10.0.0.1)"
"$self" --as-ssh 10.0.0.2 "$(set_up second 10.0.0.2)"
[[ $1 != --probe ]] || exit 0

# mpirun splits its agent's name at spaces, which the checkout's path may have.
ln -s "$self" "$folder/agent"
status=0
OMP_NUM_THREADS=1 mpirun --allow-run-as-root --host 10.0.0.1,10.0.0.2 --bind-to none \
  --mca plm_rsh_agent "$folder/agent --as-ssh" --mca orte_tmpdir_base "$folder" --mca mpi_yield_when_idle 1 \
  --mca pml ob1 --mca btl self,tcp --mca rtc ^hwloc "$@" || status=$?
echo "bytes from the second host: $(awk '$1 == "cable:" { print $2 }' /proc/net/dev)" >&2
exit $status
