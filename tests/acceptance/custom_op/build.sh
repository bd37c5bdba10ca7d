#!/bin/sh
# Builds the custom op into $OPFARM_OUTPUT, against the Paddle of `python`.
set -eu
paddle=$(python -c 'from importlib.util import find_spec; print(find_spec("paddle").submodule_search_locations[0])')
headers=$(python -c 'import sysconfig; print(sysconfig.get_path("include"))')
"${CXX:-g++}" squared_relu.cc -std=c++17 -shared -fPIC -w \
  -I"$paddle/include" -I"$paddle/include/third_party" -I"$headers" \
  -L"$paddle/base" -l:libpaddle.so -L"$paddle/libs" -lphi_core -o "$OPFARM_OUTPUT/libsquared_relu.so"
