// The graph engine, as ONNX Runtime uses it. It parses only a model of one Identity, Add or Mul
// whose inputs are float32 and of one shape. ONNX Runtime finishes with one model before the next.
#include <map>
#include <string_view>

#include "control.h"
#include "tensor.h"

namespace {

constexpr int kGraphFailed = -1;
constexpr int kOnnxFloat32 = 1;

// Fields of onnx.proto.
constexpr int kGraph = 7, kNode = 1, kOpType = 4, kInput = 11, kType = 2, kTensorType = 1;
constexpr int kElementType = 1, kShape = 2, kDimension = 1, kSize = 1;

// A protobuf message, or one field of it. Only integers and length-prefixed fields are understood.
struct Message {
  std::string_view bytes;
  uint64_t number = 0;

  std::vector<Message> all(int field) const {
    std::vector<Message> found;
    for (std::string_view rest = bytes; !rest.empty();) {
      uint64_t key = take_integer(rest), value = take_integer(rest);
      size_t length = key % 8 == 2 ? value : 0;
      if (int(key / 8) == field) found.push_back({rest.substr(0, length), value});
      rest.remove_prefix(std::min(length, rest.size()));
    }
    return found;
  }

  Message operator[](int field) const {
    auto found = all(field);
    return found.empty() ? Message{} : found[0];
  }

  static uint64_t take_integer(std::string_view& rest) {
    uint64_t value = 0;
    for (int shift = 0; !rest.empty(); shift += 7) {
      uint8_t byte = rest[0];
      rest.remove_prefix(1);
      value |= uint64_t(byte & 0x7f) << shift;
      if (byte < 0x80) break;
    }
    return value;
  }
};

struct {
  std::string op;
  size_t inputs;
  Shape shape;
} model;

int parse(Message onnx) {
  Message graph = onnx[kGraph], tensor = graph[kInput][kType][kTensorType];
  model = {std::string(graph[kNode][kOpType].bytes), graph.all(kInput).size(), {}};
  for (Message dimension : tensor[kShape].all(kDimension)) {
    model.shape.push_back(dimension[kSize].number);
  }
  bool is_known = model.op == "Identity" || model.op == "Add" || model.op == "Mul";
  bool is_simple = graph.all(kNode).size() == 1 && tensor[kElementType].number == kOnnxFloat32;
  return is_known && is_simple ? 0 : kGraphFailed;
}

using Dataset = std::vector<float*>;

int execute(const Dataset& inputs, const Dataset& outputs) {
  if (auto code = planted_code("aclmdlExecute")) return *code;
  for (int64_t i = 0; i < count_of(model.shape); ++i) {
    float a = inputs.front()[i], b = inputs.back()[i];
    outputs[0][i] = model.op == "Add" ? a + b : model.op == "Mul" ? a * b : a;
  }
  return 0;
}

struct Dimensions {
  char name[128];
  size_t rank;
  int64_t sizes[128];
};

}  // namespace

namespace ge {

// Each is a shared pointer, which the caller destroys.
struct AscendString {
  AscendString(const char*);
  void* empty[2] = {};
};
struct Graph {
  Graph(const char*);
  void* empty[2] = {};
};
struct ModelBufferData;
using Options = std::map<AscendString, AscendString>;

AscendString::AscendString(const char*) {}
Graph::Graph(const char*) {}

int aclgrphParseONNXFromMem(const char* bytes, size_t length, const Options&, Graph&) {
  if (int code = status_of(__func__)) return code;
  return parse({{bytes, length}});
}

int aclgrphBuildInitialize(Options&) { return status_of(__func__); }

int aclgrphBuildModel(const Graph&, const Options&, ModelBufferData&) {
  record("compile " + model.op);
  return status_of(__func__);
}

}  // namespace ge

extern "C" {

size_t aclmdlGetNumInputs() { return model.inputs; }
size_t aclmdlGetNumOutputs() { return 1; }
size_t aclmdlGetInputSizeByIndex() { return count_of(model.shape) * sizeof(float); }
size_t aclmdlGetOutputSizeByIndex() { return aclmdlGetInputSizeByIndex(); }

int aclmdlGetOutputDims(void*, size_t, Dimensions* dimensions) {
  dimensions->rank = model.shape.size();
  std::copy(model.shape.begin(), model.shape.end(), dimensions->sizes);
  return 0;
}

float** aclCreateDataBuffer(float* data) { return new float*(data); }
Dataset* aclmdlCreateDataset() { return new Dataset; }

int aclmdlAddDatasetBuffer(Dataset* dataset, float** buffer) {
  dataset->push_back(*buffer);
  return 0;
}

int aclmdlExecute(uint32_t, Dataset* inputs, Dataset* outputs) { return execute(*inputs, *outputs); }

int aclmdlExecuteAsync(uint32_t, Dataset* inputs, Dataset* outputs) {
  return execute(*inputs, *outputs);
}

}  // extern "C"
