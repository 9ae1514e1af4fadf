# shellcheck shell=bash disable=SC2154
# `./run check-all [PART]`. ./run sources this file, and lends it its variables and functions.
# The part `a-b` is the function check_a_b, and a row in docs/reliability.md.
parts=(clang newest no-avx aarch64 two-hosts models sanitize threads fuzz)

# test_installed PRESET
test_installed() {
  install_packages "${packaging_packages[@]}"
  install_environment tf
  GRADWEAVE_BUILD=$root/build/$1 "$envs/tf/bin/python" -m pytest tests/interop/test_packaging.py -k installed
}

check_clang() {
  install_packages "${clang_packages[@]}"
  build_all clang
  run_ctest clang
  test_installed clang
}

check_newest() {
  local manager prefix=$root/build/newest/conda
  local packages=(gxx cmake ninja eigen libprotobuf fmt zlib catch2 cli11 libcurl libpng libjpeg-turbo utfcpp
    libmd nlohmann_json snappy)
  manager=$(find_conda) || { say "the part newest needs micromamba, mamba or conda" && return 1; }
  # Always from nothing, or it would not stay the newest. ccache keeps what has not changed.
  rm -rf "$root/build/newest"
  say "installing from conda-forge into $prefix: ${packages[*]}"
  "$manager" create -y -q -p "$prefix" --override-channels -c conda-forge "${packages[@]}" >&2
  "$manager" list -p "$prefix" | grep -wF "${packages[@]/#/-e}"
  export PATH=$prefix/bin:$PATH CMAKE_PREFIX_PATH=$prefix PKG_CONFIG_PATH=$prefix/lib/pkgconfig
  # A compiler that is not pinned may warn of anything.
  GRADWEAVE_WERROR=0 build newest all
  run_ctest newest
  test_installed newest
}

check_no_avx() {
  [[ $(uname -m) == x86_64 ]] || { say "SKIPPED: no-avx, since this machine is no x86-64" && return; }
  install_packages "${build_packages[@]}" "${test_packages[@]}" qemu-user:qemu-x86_64
  build release test_kernels test_ops
  local emulate=(qemu-x86_64 -cpu Nehalem) programs=build/release/tests/bin
  "${emulate[@]}" $programs/test_kernels
  "${emulate[@]}" $programs/test_ops 'values*'
  # An instruction set that the processor lacks must be an error, not a crash.
  { GRADWEAVE_ISA=x86-64-v3 "${emulate[@]}" $programs/test_ops 'the instruction set*' || true; } |
    grep 'but this processor'
}

check_aarch64() {
  install_packages "${build_packages[@]}" "${test_packages[@]}" qemu-user:qemu-aarch64 \
    g++-aarch64-linux-gnu:aarch64-linux-gnu-g++
  build aarch64 all
  run_ctest aarch64 --exclude-regex emulated-16
}

# build_sanitized PRESET TARGET...
build_sanitized() {
  install_packages "${build_packages[@]}" "${test_packages[@]}" "${clang_packages[@]}" \
    "libclang-rt-dev:/usr/lib/llvm-*/lib/clang/*/lib/linux/libclang_rt.fuzzer-*"
  install_optional ccache:ccache
  build "$@"
}

check_sanitize() {
  build_sanitized sanitize all
  run_ctest sanitize
}

check_two_hosts() {
  install_packages "${mpi_packages[@]}"
  build_all release
  install_environment tf
  GRADWEAVE_NO_SKIPS=1 "$envs/tf/bin/python" -m pytest tests/interop/test_mpi.py -k two_hosts
}

check_models() {
  build_all release
  install_environment onnx
  GRADWEAVE_ALL_MODELS=1 "$envs/onnx/bin/python" -m pytest tests/onnx/test_models.py
  install_environment tf
  GRADWEAVE_ALL_MODELS=1 "$envs/tf/bin/python" -m pytest tests/interop/test_saved_models.py
}

# The part of `sanitize` that is quick enough for every change.
check_readers() {
  build_sanitized sanitize test_readers
  run_ctest sanitize --tests-regex '^readers'
}

check_threads() {
  build_sanitized threads test_core test_concurrency
  run_ctest threads --tests-regex '^(core|concurrency)$'
}

# Each corpus is kept, so the next run goes on from there. The entropic schedule would take most of the time.
check_fuzz() {
  local folder=build/fuzz/corpus
  build_sanitized fuzz fuzzer
  mkdir -p $folder
  printf '%s\n' graph onnx checkpoint safetensors events csv numpy idx encoder picture | xargs -P "$jobs" -I{} sh -c "
    build/fuzz/tests/bin/fuzzer {} $folder/{} -max_total_time=${GRADWEAVE_FUZZ_SECONDS:-600} -timeout=60 \
      -entropic=0 -max_len=16384 -artifact_prefix=$folder/{}- 2>$folder/{}.log || { tail -n 60 $folder/{}.log && exit 1; }
    echo {}: \$(tail -n 1 $folder/{}.log)"
}

run_slow_checks() {
  local part failed=()
  if (($# == 0)); then
    # A process for each part, so that `set -e` holds in it and its settings end with it.
    for part in "${parts[@]}"; do "$root/run" check-all "$part" || failed+=("$part"); done
    ((${#failed[@]} == 0)) || { say "these parts failed: ${failed[*]}" && return 1; }
    say "all parts passed"
  elif (($# == 1)) && [[ " ${parts[*]} readers " == *" $1 "* ]]; then
    say "checking $1"
    prepare_tests
    "check_${1//-/_}"
  else
    say "check-all takes nothing, or one of: ${parts[*]} readers"
    return 2
  fi
}
