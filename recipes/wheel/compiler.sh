# The body of every compiler's wrapper. The wrapper sets three arrays: `real`, the compiler;
# `linking`, flags for a link; and `last`, which go after all others so that they win.
# Folders outside WHEELGAP_BUILD_FOLDER are this machine's, and are dropped. A build against this
# machine drops only the headers of the libraries beside its Python, in WHEELGAP_ON_MACHINE.

if [[ $WHEELGAP_ON_MACHINE ]]; then
  outside() { [[ $1 == "$WHEELGAP_ON_MACHINE/include" ]]; }
else
  outside() { [[ $1 == /* && $1 != "$WHEELGAP_BUILD_FOLDER"/* ]]; }
fi

kept=() output= links=1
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
    -c | -E | -S | -M | -MM | -fsyntax-only) links= ;;
  esac
  kept+=("$1")
  shift
done

if [[ ! $links || ! $output ]]; then exec ccache "${real[@]}" "${kept[@]}" "${last[@]}"; fi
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
