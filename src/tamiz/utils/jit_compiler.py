"""Numba's compiler, less the work that it repeats or throws away.

These classes extend Numba's internals, and only `tamiz.utils.jit` uses them. Other code that the
process compiles goes through Numba's own compiler.
"""

from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

from numba.core import codegen, compiler, lowering, registry, typed_passes, types
from numba.core.compiler_machinery import register_pass
from numba.cpython.slicing import fix_index


class KernelCompiler(compiler.Compiler):  # type: ignore[misc]
    """Compiles a kernel for Python or, with `no_cpython_wrapper`, for an `InnerKernel`."""

    def define_pipelines(self) -> Any:
        (pipeline,) = super().define_pipelines()
        pipeline.passes = [
            (_Lowering if step is typed_passes.NativeLowering else step, description)
            for step, description in pipeline.passes
        ]
        pipeline.finalize()
        return [pipeline]

    def compile_extra(self, function: Any) -> Any:
        state = self.state
        is_inner = state.flags.no_compile = state.flags.no_cpython_wrapper
        library = _InnerLibrary if is_inner else _OuterLibrary
        state.library = library(state.targetctx.codegen(), function.__qualname__)
        state.library.enable_object_caching()
        with _remembering_signatures():
            return super().compile_extra(function)


class InnerKernel(registry.CPUDispatcher):  # type: ignore[misc]
    """A kernel as other kernels call it. It has no machine code but what becomes part of theirs."""

    def __init__(self, function: Any, options: dict[str, Any]) -> None:
        options = options | {"no_cpython_wrapper": True}
        super().__init__(function, locals={}, targetoptions=options, pipeline_class=KernelCompiler)

    def add_overload(self, result: Any) -> None:
        # Callers find the code by its entry point, so anything unique can stand in for that.
        self.targetctx.insert_user_function(result.fndesc, result.fndesc, [result.library])
        self.overloads[tuple(result.signature.args)] = result._replace(entry_point=result.fndesc)


class _InnerLibrary(codegen.JITCodeLibrary):  # type: ignore[misc]
    """Leaves vectorising and machine code to the outermost caller, which does both in any case."""

    def _optimize_final_module(self) -> None:
        pass

    def _finalize_final_module(self) -> None:
        self._finalized = True


class _OuterLibrary(codegen.JITCodeLibrary):  # type: ignore[misc]
    """Does not optimise the wrapper, the long and loopless code that unpacks Python's arguments."""

    def add_ir_module(self, module: Any) -> None:
        if module.name == "wrapper":
            for function in module.functions:
                if not function.is_declaration:
                    function.attributes.add("noinline")
                    function.attributes.add("optnone")
        super().add_ir_module(module)


class _Lower(lowering.Lower):  # type: ignore[misc]
    """Finds a number in a contiguous array in a few instructions.

    Numba writes dozens, which LLVM has to parse and then reduces to these.
    """

    def lower_getitem(self, kind: Any, expr: Any, array: Any, index: Any, signature: Any) -> Any:
        if (address := self._address(array, index)) is None:
            return super().lower_getitem(kind, expr, array, index, signature)
        dtype = self.typeof(array.name).dtype
        return self.context.cast(self.builder, self.builder.load(address), dtype, kind)

    def lower_setitem(self, array: Any, index: Any, value: Any, signature: Any) -> Any:
        kind = self.typeof(value.name)
        if not isinstance(kind, types.Number) or (address := self._address(array, index)) is None:
            return super().lower_setitem(array, index, value, signature)
        dtype = self.typeof(array.name).dtype
        number = self.context.cast(self.builder, self.loadvar(value.name), kind, dtype)
        return self.builder.store(number, address)

    def _address(self, array: Any, index: Any) -> Any:
        """None unless `index` is one integer for each axis of such an array."""
        kind, index_kind = self.typeof(array.name), self.typeof(index.name)
        is_tuple = isinstance(index_kind, types.BaseTuple)
        kinds = list(index_kind) if is_tuple else [index_kind]
        if self.context.enable_boundscheck or not (
            type(kind) is types.Array
            and isinstance(kind.dtype, types.Number)
            and (kind.layout, kind.aligned, kind.ndim) == ("C", True, len(kinds))
            and kinds
            and all(isinstance(own, types.Integer) for own in kinds)
        ):
            return None
        builder, model = self.builder, self.context.data_model_manager[kind]
        fields, places = self.loadvar(array.name), self.loadvar(index.name)
        shape, flat = model.get(builder, fields, "shape"), None
        for axis, own in enumerate(kinds):
            place = builder.extract_value(places, axis) if is_tuple else places
            place = self.context.cast(builder, place, own, types.intp)
            size = builder.extract_value(shape, axis)
            place = fix_index(builder, place, size) if own.signed else place
            flat = place if flat is None else builder.add(builder.mul(flat, size), place)
        return builder.gep(model.get(builder, fields, "data"), [flat])


@register_pass(mutates_CFG=True, analysis_only=False)
class _Lowering(typed_passes.NativeLowering):  # type: ignore[misc]
    _name = "tamiz_lowering"
    lowering_class = _Lower


_find_signature = types.Function.get_call_type
_signatures: dict[Any, Any] = {}


def _recall_signature(function: Any, context: Any, args: Any, keywords: Any) -> Any:
    key = function, tuple(args)
    if not keywords and key in _signatures:
        return _signatures[key]
    signature = _find_signature(function, context, args, keywords)
    # A function that Numba implements in Python is compiled anew for its caller's options.
    if not keywords and function.get_impl_key(signature) is function.typing_key:
        _signatures[key] = signature
    return signature


@contextmanager
def _remembering_signatures() -> Iterator[None]:
    """Numba searches for each operator's signature at every use, in every round of inference.

    It compiles under one lock, so no other thread's compilation sees this replacement.
    """
    before, types.Function.get_call_type = types.Function.get_call_type, _recall_signature
    try:
        yield
    finally:
        types.Function.get_call_type = before
