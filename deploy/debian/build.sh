#!/bin/sh
# Builds dist/blobproc_VERSION_ARCH.deb for the architecture of this machine. Needs micromamba.
# Debian 12 has Python 3.11, so the package contains its own interpreter, from conda-forge.
set -eu
umask 022
cd "$(dirname "$0")/../.."

if ! command -v micromamba > /dev/null; then
    echo "make deb needs micromamba (https://mamba.readthedocs.io) to download the package's Python." >&2
    exit 1
fi

prefix=/usr/lib/blobproc
build_directory=$(mktemp -d)
trap 'rm -rf "$build_directory"' EXIT
root=$build_directory/root
python=$root$prefix/bin/python
python_version=$(cat .python-version)
library_directory=$root$prefix/lib/python$python_version

echo "Installing Python $python_version and blobproc into the package"
# A private root prefix keeps the build out of the user's list of environments and package cache.
micromamba create --yes --quiet --always-copy --root-prefix "$build_directory/mamba" --prefix "$root$prefix" \
    --relocate-prefix "$prefix" --override-channels --channel conda-forge "python=$python_version" pip
"$python" -I -m pip --quiet --disable-pip-version-check install --root-user-action ignore --no-compile \
    --no-warn-script-location --constraint constraints.txt '.[cluster]'
version=$("$python" -I -c 'from importlib.metadata import version; print(version("blobproc"))')

# Remove the build directory from shebang lines, and the files that only a build needs.
grep -lI "$root" "$root$prefix"/bin/* | xargs sed -i "s|$root||g"
rm -r "$root$prefix/conda-meta" "$root$prefix/include" "$library_directory"/site-packages/blobproc-*/direct_url.json
# Trust the host's certificate authorities instead of conda-forge's snapshot.
ln -sf /etc/ssl/certs/ca-certificates.crt "$root$prefix/ssl/cacert.pem"
# The service cannot write bytecode, and starts twice as fast with it. Some packages ship files that do not compile.
"$python" -I -W ignore -m compileall -qq -f -j 0 -s "$root" -p / --invalidation-mode unchecked-hash "$library_directory" || true
chmod -R go-w "$root"

install -D -m 755 deploy/debian/launcher "$root/usr/bin/blobproc"
ln -s blobproc "$root/usr/bin/blobfetch"
install -D -m 644 -t "$root/lib/systemd/system" deploy/systemd/*
install -D -m 644 -t "$root/etc/blobproc" deploy/debian/blobproc.yaml
install -D -m 644 -t "$root/usr/share/doc/blobproc" README.md docs/*.md
install -m 644 LICENSE "$root/usr/share/doc/blobproc/copyright"
install -D -m 644 -t "$root/usr/share/doc/blobproc/heritrix" deploy/heritrix/*
install -D -m 755 -t "$root/DEBIAN" deploy/debian/postinst deploy/debian/prerm deploy/debian/postrm
echo /etc/blobproc/blobproc.yaml > "$root/DEBIAN/conffiles"
cat > "$root/DEBIAN/control" <<CONTROL
Package: blobproc
Version: $version
Architecture: $(dpkg --print-architecture)
Maintainer: ${DEBFULLNAME:-blobproc} <${DEBEMAIL:-root@localhost}>
Installed-Size: $(du -sk "$root" | cut -f1)
Depends: adduser, ca-certificates, libstdc++6
Recommends: tesseract-ocr, sqlite3
Section: text
Priority: optional
Description: receives PDFs, and derives text, Markdown, a thumbnail and TEI into S3
 An HTTP receiver, a spool and Dagster assets for web archives that capture
 millions of PDFs.
CONTROL

mkdir -p dist
dpkg-deb --root-owner-group -Zzstd -z6 --build "$root" dist
