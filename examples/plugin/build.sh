#!/bin/sh
# Compiles the .cc files of the current folder into one library, against the Paddle of $PYTHON.
# The library goes into $OPFARM_OUTPUT, which a farm sets, or else into build/.
# $PLUGIN names it. Headers are also looked for beside this script.
set -eu
python=${PYTHON:-python}
output=${OPFARM_OUTPUT:-build}
paddle=$("$python" -c 'from importlib.util import find_spec; print(find_spec("paddle").submodule_search_locations[0])')

mkdir -p "$output"
# As one translation unit: reading Paddle's headers takes most of the time.
for source in *.cc; do echo "#include \"$source\""; done |
  "${CXX:-g++}" -x c++ - -std=c++17 -shared -fPIC -w \
    -DPADDLE_WITH_CUSTOM_DEVICE -DPADDLE_WITH_CUSTOM_KERNEL \
    -I. -I"$(dirname "$0")" -I"$paddle/include" -I"$paddle/include/third_party" \
    -L"$paddle/libs" -lphi_core -o "$output/lib${PLUGIN:-example}.so"
