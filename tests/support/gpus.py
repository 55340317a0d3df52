"""Apple's GPU, simulated on the CPU: no float64, and no mixing with the host's tensors."""

import torch
from torch.overrides import TorchFunctionMode
from torch.utils._pytree import tree_leaves


class OnApple(torch.Tensor):
    broken = ()

    @classmethod
    def __torch_function__(cls, function, types, args=(), kwargs=None):
        name = function.__name__
        if name == "cpu":
            with torch._C.DisableTorchFunctionSubclass():
                return args[0].as_subclass(torch.Tensor)
        if name == "numpy":
            raise TypeError("can't convert mps:0 device type tensor to numpy")
        if name in cls.broken:
            return args[0]
        if any(type(value) is torch.Tensor and value.ndim for value in tree_leaves(args)):
            raise RuntimeError("Expected all tensors to be on the same device")
        result = super().__torch_function__(function, types, args, kwargs)
        with torch._C.DisableTorchFunctionSubclass():
            if getattr(result, "dtype", None) == torch.float64:
                raise TypeError("Cannot convert a MPS Tensor to float64 dtype")
        return result


class AppleGpu(TorchFunctionMode):
    """Within it, a tensor that is sent to `mps` becomes an `OnApple`."""

    uploads = 0

    def __torch_function__(self, function, types, args=(), kwargs=None):
        if function.__name__ == "to" and args[1] == torch.device("mps"):
            self.uploads += 1
            assert args[0].dtype != torch.float64 and not (kwargs or {}).get("non_blocking")
            return args[0].as_subclass(OnApple)
        return function(*args, **(kwargs or {}))
