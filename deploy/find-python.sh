#!/bin/sh
# Prints the path of a Python of the version in .python-version: $PYTHON if set, else one on the PATH,
# else one that uv finds or downloads.
set -eu
version=$(cat "$(dirname "$0")/../.python-version")

print_if_usable() {
    "$1" -c "import ensurepip, sys
if '%d.%d' % sys.version_info[:2] != '$version': sys.exit(1)
print(sys.executable)" 2> /dev/null
}

if [ -n "${PYTHON-}" ]; then
    print_if_usable "$PYTHON" && exit
    echo "PYTHON=$PYTHON is not Python $version with the venv module." >&2
    exit 1
fi
for candidate in "python$version" python3; do
    print_if_usable "$candidate" && exit
done
if command -v uv > /dev/null; then
    print_if_usable "$(uv python find --system "$version" 2> /dev/null)" && exit
    uv python install --no-bin "$version" >&2 && uv python find --system --managed-python "$version" && exit
fi
echo "blobproc needs Python $version: install python$version with its venv module, or uv (https://docs.astral.sh/uv/) to download it." >&2
exit 1
