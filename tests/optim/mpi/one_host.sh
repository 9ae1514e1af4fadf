#!/usr/bin/env bash
# mpirun for tests: as root too, with more ranks than free cores, and through shared memory alone.
export OMP_NUM_THREADS=1 OMPI_ALLOW_RUN_AS_ROOT=1 OMPI_ALLOW_RUN_AS_ROOT_CONFIRM=1
# Two mpiruns that start at once can remove each other's folder in /tmp, so each gets its own.
folder=$(mktemp -d)
trap 'rm -rf "$folder"' EXIT
mpirun --oversubscribe --bind-to none --mca orte_tmpdir_base "$folder" --mca mpi_yield_when_idle 1 \
  --mca pml ob1 --mca btl self,vader --mca btl_vader_single_copy_mechanism none --mca oob_tcp_if_include lo "$@"
