# The body of every compiler's wrapper. The wrapper sets these arrays: `real`, the compiler;
# `linking`, flags for a link; `last`, which go after all others so that they win; the flags for
# `lto` and `pgo`; and `profile`, the folder of counts.
# Folders outside WHEELGAP_BUILD_FOLDER are this machine's, and are dropped. A build against this
# machine drops only the headers of the libraries beside its Python, in WHEELGAP_ON_MACHINE.

if [[ $WHEELGAP_ON_MACHINE ]]; then
  outside() { [[ $1 == "$WHEELGAP_ON_MACHINE/include" ]]; }
else
  outside() { [[ $1 == /* && $1 != "$WHEELGAP_BUILD_FOLDER"/* ]]; }
fi

kept=() output= links=1 is_c=
while (($#)); do
  case $1 in
    -I | -L | -isystem | -idirafter | -iquote)
      if outside "${2-}"; then shift 2; continue; fi ;;
    -I* | -L*)
      if outside "${1:2}"; then shift; continue; fi ;;
    -isystem*)
      if outside "${1#-isystem}"; then shift; continue; fi ;;
    /*.a | /*.so | /*.so.*)
      if outside "$1"; then
        echo "error: $1 is this machine's. Name its conda-forge package under \`host\`." >&2
        exit 1
      fi ;;
    -o)
      if (($# > 1)); then kept+=(-o) output=$2; shift; fi ;;
    *.c) is_c=1 ;;
    -c | -E | -S | -M | -MM | -fsyntax-only) links= ;;
  esac
  kept+=("$1")
  shift
done

if [[ $WHEELGAP_UNTUNED ]]; then lto=() pgo=(); fi
if [[ $CARGO_MANIFEST_DIR ]]; then
  # C inside a crate. Rust's linker cannot read its intermediate code, and Clang's counters would
  # clash with those of Rust's own LLVM.
  lto=()
  if [[ ${real[0]} == *clang* ]]; then pgo=(); fi
  # That linker is not conda's, and so does not know where conda's C library is.
  if [[ ! $WHEELGAP_ON_MACHINE ]]; then linking+=("-Wl,--sysroot=$CONDA_BUILD_SYSROOT"); fi
fi
if [[ $pgo == -fprofile-generate || $pgo == -fprofile-use ]]; then
  # GCC has a file of counts for each object, named here so that the cache's place plays no part.
  # The flag is given only where there are counts, so that its record shows that they were used.
  if [[ ! $links && $output ]]; then
    name=$(realpath -m -- "$output")
    name=$(md5sum <<<"${name#"$WHEELGAP_BUILD_FOLDER"}")
    counts=$profile/${name%% *}
    if [[ $pgo == -fprofile-generate || -f $counts.gcda ]]; then
      : >"$profile/found"
      pgo+=(-dumpbase "$counts" -Wno-error=coverage-mismatch)
      # Otherwise a static function is known by a hash of that path. With it, GCC crashes on the
      # thunks of C++.
      if [[ $is_c && ${real[0]} != *++ ]]; then pgo+=(--param=profile-func-internal-id=1); fi
    else
      pgo=()
    fi
  elif [[ $pgo == -fprofile-use && ! -f $profile/found ]]; then
    pgo=()
  fi
fi
last+=("${lto[@]}" "${pgo[@]}")

if [[ ! $links || ! $output ]]; then
  # ccache would not notice a change in the counts.
  if [[ $pgo ]]; then export CCACHE_DISABLE=1; fi
  exec ccache "${real[@]}" "${kept[@]}" "${last[@]}"
fi
"${real[@]}" "${kept[@]}" "${linking[@]}" "${last[@]}" || exit

# Clang records its whole command line, with the paths of this machine, and with macros,
# which may hold a secret. GCC records neither.
if [[ ${real[0]} == *clang* && -f $output ]]; then
  record=$(mktemp)
  if "$OBJCOPY" --dump-section ".GCC.command.line=$record" "$output" /dev/null 2>/dev/null; then
    sed -zi "s|$PREFIX|/wheelgap/host|g; s|$WHEELGAP_BUILD_FOLDER|/wheelgap|g" "$record"
    sed -Ezi 's/ -D ?([^ \\]|\\.)+//g' "$record"
    "$OBJCOPY" --update-section ".GCC.command.line=$record" "$output"
  fi
  rm "$record"
fi
