"""Any public function as users call it, against the same lines in each array library."""

from perf.cases.calls.arrays import ApplyCall, CopyCall, EinsumCall, GemmCall, TensordotCall
from perf.cases.calls.base import ArrayCall, Library
from perf.cases.calls.signals import (
    ConvolveCall,
    FourierFilterCall,
    IstftCall,
    SignalCall,
    StftCall,
    TransformCall,
)

__all__ = ["CALLS", "ArrayCall", "GemmCall", "Library", "SignalCall", "TensordotCall", "TransformCall"]

CALLS: dict[str, type[ArrayCall]] = {
    "call-gemm": GemmCall,
    "call-einsum": EinsumCall,
    "call-tensordot": TensordotCall,
    "call-copy": CopyCall,
    "call-apply": ApplyCall,
    "call-transform": TransformCall,
    "call-convolve": ConvolveCall,
    "call-fourier_filter": FourierFilterCall,
    "call-stft": StftCall,
    "call-istft": IstftCall,
}
