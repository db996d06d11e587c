"""The names of Triton that the dialect lacks."""

from .. import _missing

_REASONS = {
    "use `libdevice` or `inline_asm_elementwise`": "extern extern_elementwise dispatch",
    "use a function with `triton.jit`": "builtin base_type base_value semantic",
    "use `dtype` and `pointer_type`": "str_to_ty constexpr_type tuple_type tensor_descriptor_type",
    "use Python's own slices": "slice slice_type",
    "use a tuple, or a plain class": "_aggregate",
    "compile with `kernel.warmup(...)`, or ahead of time with `tegula export`": (
        "compile ASTSource IRSource AsyncCompileMode FutureKernel"
    ),
    "it is tied to Triton's own compiler": (
        "_C experimental profiler knobs cache build disasm LinearLayout make_backend"
    ),
    "it is for AMD's GPUs": "hip amd",
    "catch `triton.CompilationError`, or `tegula.Error`": (
        "InterpreterError PTXASError AutotunerError UnsupportedLanguageConstruct"
    ),
}


def explain_missing_names() -> None:
    _missing.explain_missing_names(__name__.rpartition(".")[0], _REASONS)
