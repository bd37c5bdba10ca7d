"""The real runtimes on their Ascend path, where the device takes no op at all."""


def __getattr__(name):
    if name == "OnnxRuntime":
        from opfarm_runner.runtimes.onnxruntime import runtime

        # The CPU wheel's only other provider. It takes no ordinary node, so it is never called.
        runtime._PROVIDERS["npu"] = "AzureExecutionProvider"
        return runtime.OnnxRuntime
    if name == "PaddleLite":
        from opfarm_runner.runtimes.lite import runtime

        runtime._has_ascend_driver = lambda: True
        return runtime.PaddleLite
    raise AttributeError(name)
