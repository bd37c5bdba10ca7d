// The prebuilt (aclnn) kernels that compute: copy, cast, add and multiply, all through doubles.
// A kernel has two steps. NAMEGetWorkspaceSize checks the arguments and makes a plan, which NAME runs.
#include <functional>
#include <memory>

#include "control.h"
#include "tensor.h"

namespace {

using Plan = std::function<void()>;

template <typename Formula>
int make_plan(const char* call, Tensor a, Tensor b, Tensor out, Plan** plan, Formula formula) {
  *plan = new Plan([=] {
    for (int64_t i = 0; i < count_of(out.shape); ++i) {
      out.set(i, formula(a.get(i, out.shape), b.get(i, out.shape)));
    }
  });
  return status_of(call);
}

// A planted 0 leaves the output unwritten and reports success.
int run(const char* call, Plan* plan) {
  std::unique_ptr<Plan> owned(plan);
  if (auto code = planted_code(call)) return *code;
  (*plan)();
  return 0;
}

double first(double a, double) { return a; }

}  // namespace

extern "C" {

Tensor* aclCreateTensor(const int64_t* shape, uint64_t rank, Type type, const int64_t* strides,
                        int64_t offset, int /*format*/, const int64_t*, uint64_t, void* data) {
  Shape steps = strides ? Shape(strides, strides + rank) : Shape(rank, 1);
  return new Tensor{type, data, Shape(shape, shape + rank), steps, offset};
}

int aclDestroyTensor(Tensor* tensor) {
  delete tensor;
  return 0;
}

int aclGetViewShape(const Tensor* tensor, int64_t** shape, uint64_t* rank) {
  *rank = tensor->shape.size();
  *shape = new int64_t[*rank];
  std::copy(tensor->shape.begin(), tensor->shape.end(), *shape);
  return 0;
}

double* aclCreateScalar(void* value, Type type) { return new double(Tensor{type, value}.get()); }

int aclnnInplaceCopyGetWorkspaceSize(Tensor* out, Tensor* x, uint64_t*, Plan** plan) {
  return make_plan(__func__, *x, *x, *out, plan, first);
}

int aclnnCastGetWorkspaceSize(Tensor* x, Type, Tensor* out, uint64_t*, Plan** plan) {
  return make_plan(__func__, *x, *x, *out, plan, first);
}

int aclnnAddGetWorkspaceSize(Tensor* x, Tensor* y, double* alpha, Tensor* out, uint64_t*,
                             Plan** plan) {
  auto add = [scale = *alpha](double a, double b) { return a + scale * b; };
  return make_plan(__func__, *x, *y, *out, plan, add);
}

int aclnnMulGetWorkspaceSize(Tensor* x, Tensor* y, Tensor* out, uint64_t*, Plan** plan) {
  return make_plan(__func__, *x, *y, *out, plan, std::multiplies<double>());
}

// It computes nothing, but tells whether it was allowed to use HF32.
int aclnnConvolutionGetWorkspaceSize(Tensor*, Tensor*, Tensor*, void*, void*, void*, bool, void*,
                                     int64_t, Tensor*, int8_t cube_math_type) {
  record("cube_math_type " + std::to_string(cube_math_type));
  return status_of(__func__);
}

int aclnnInplaceCopy(void*, uint64_t, Plan* plan) { return run(__func__, plan); }
int aclnnCast(void*, uint64_t, Plan* plan) { return run(__func__, plan); }
int aclnnAdd(void*, uint64_t, Plan* plan) { return run(__func__, plan); }
int aclnnMul(void*, uint64_t, Plan* plan) { return run(__func__, plan); }

}  // extern "C"
