# shellcheck shell=bash
# The names of the release's files, for the scripts that write and check them.
root=$(cd "$(dirname "$0")/.." && pwd)
version=$(cargo pkgid --manifest-path "$root/Cargo.toml" | sed 's/.*[#@]//')

# Each architecture, as `uname -m` and as Debian name it.
declare -A debian_names=([x86_64]=amd64 [aarch64]=arm64)

folder_for() { echo "sliding-window-$version-linux-$1"; }
tarball_for() { echo "$root/dist/$(folder_for "$1").tar.gz"; }
package_for() { echo "$root/dist/sliding-window_${version}_${debian_names[$1]}.deb"; }
