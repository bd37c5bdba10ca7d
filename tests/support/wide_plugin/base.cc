// The stand-in's device, and its add, multiply, divide, rsqrt, full and full_like.

#include "../standin_plugin/device.cc"
#include "../standin_plugin/elementwise_kernel.cc"
#include "../standin_plugin/full_kernel.cc"
#include "../standin_plugin/rsqrt_kernel.cc"
