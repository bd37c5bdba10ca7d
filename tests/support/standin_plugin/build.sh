#!/bin/sh
# Builds libstandin.so into $OPFARM_OUTPUT, against the Paddle wheel of $PYTHON.
# The sources are in the folder that is given, or else beside this script.
set -eu
cd "${1:-$(dirname "$0")}"
python=${PYTHON:-python3}
paddle=$("$python" -c 'from importlib.util import find_spec; print(find_spec("paddle").submodule_search_locations[0])')
headers=$("$python" -c 'import sysconfig; print(sysconfig.get_path("include"))')

# As one translation unit: reading Paddle's headers takes most of the time.
for source in *.cc; do echo "#include \"$source\""; done |
  "${CXX:-g++}" -x c++ - -std=c++17 -shared -fPIC -w \
    -DPADDLE_WITH_CUSTOM_DEVICE -DPADDLE_WITH_CUSTOM_KERNEL \
    -I. -I"$paddle/include" -I"$paddle/include/third_party" -I"$headers" \
    -L"$paddle/libs" -lphi_core -o "$OPFARM_OUTPUT/libstandin.so"
