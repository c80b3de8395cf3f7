"""Hand-written code of any length. All of it works on one array of 32 floats."""

from collections.abc import Callable, Iterable

_ARRAY = "memref<32xf32>"


def _lines(*parts: str | Iterable[str]) -> str:
    return "".join(f"{p}\n" if isinstance(p, str) else _lines(*p) for p in parts)


def _squarings(n: int) -> str:
    """From %v0 to the value named for `n`."""
    return _lines(f"%v{i + 1} = math.fma %v{i}, %v{i}, %v0 : f32" for i in range(n))


def long_body(n: int) -> str:
    tensor, same = "tensor<32xf32>", "affine_map<(i) -> (i)>"
    return _lines(
        f"func.func @main(%x: {tensor}) -> {tensor} {{",
        f'%y = linalg.generic {{indexing_maps = [{same}, {same}], iterator_types = ["parallel"]}}',
        f"ins(%x : {tensor}) outs(%x : {tensor}) {{ ^bb0(%v0: f32, %unused: f32):",
        _squarings(n),
        f"linalg.yield %v{n} : f32 }} -> {tensor}",
        f"return %y : {tensor} }}",
    )


def public_functions(n: int) -> str:
    tensor = "tensor<32xf32>"
    return _lines(
        f"func.func @f{i}(%x: {tensor}) -> {tensor} {{"
        f" %y = arith.mulf %x, %x : {tensor} return %y : {tensor} }}"
        for i in range(n)
    )


def _gpu_kernel(number: int, length: int) -> str:
    return _lines(
        f"gpu.func @k{number}(%x: {_ARRAY}) kernel {{",
        f"%i = gpu.thread_id x %v0 = memref.load %x[%i] : {_ARRAY}",
        _squarings(length),
        f"memref.store %v{length}, %x[%i] : {_ARRAY} gpu.return }}",
    )


def _gpu_file(modules: Iterable[str], launched: Iterable[str]) -> str:
    sizes = "blocks in (%one, %one, %one) threads in (%all, %one, %one)"
    return _lines(
        "module attributes {gpu.container_module} {",
        (f"gpu.module @m{number} {{\n{kernels}}}" for number, kernels in enumerate(modules)),
        f"func.func @main(%x: {_ARRAY}) {{",
        "%one = arith.constant 1 : index %all = arith.constant 32 : index",
        (f"gpu.launch_func {kernel} {sizes} args(%x : {_ARRAY})" for kernel in launched),
        "return } }",
    )


def long_kernel(n: int) -> str:
    return _gpu_file([_gpu_kernel(0, n)], ["@m0::@k0"])


def many_launches(n: int) -> str:
    return _gpu_file([_gpu_kernel(0, 1)], ["@m0::@k0"] * n)


def many_kernels(n: int) -> str:
    kernels = _lines(_gpu_kernel(i, 1) for i in range(n))
    return _gpu_file([kernels], (f"@m0::@k{i}" for i in range(n)))


def many_modules(n: int) -> str:
    return _gpu_file([_gpu_kernel(0, 1)] * n, (f"@m{i}::@k0" for i in range(n)))


def _ptx_file(bodies: Iterable[Iterable[str]], registers: int) -> str:
    """Each body leads from %f0 to the last register."""
    return _lines(
        ".version 8.0\n.target sm_80\n.address_size 64",
        (
            _lines(
                f".visible .entry k{number}(.param .u64 x) {{",
                f".reg .f32 %f<{registers + 1}>; .reg .u64 %at; .reg .u32 %i; .reg .pred %p;",
                "ld.param.u64 %at, [x]; mov.u32 %i, %tid.x; setp.lt.u32 %p, %i, 16;",
                "mad.wide.u32 %at, %i, 4, %at; ld.global.f32 %f0, [%at];",
                body,
                f"st.global.f32 [%at], %f{registers}; ret; }}",
            )
            for number, body in enumerate(bodies)
        ),
    )


def _square(i: int) -> str:
    return f"fma.rn.f32 %f{i + 1}, %f{i}, %f{i}, %f0;"


def many_registers(n: int) -> str:
    return _ptx_file([map(_square, range(n))], n)


def many_branches(n: int) -> str:
    steps = (f"mov.f32 %f{i + 1}, %f{i}; @%p bra L{i}; {_square(i)} L{i}:" for i in range(n))
    return _ptx_file([steps], n)


def many_entries(n: int) -> str:
    return _ptx_file([[_square(0)]] * n, 1)


# Each with its shorter length.
FORMS: dict[str, dict[Callable[[int], str], int]] = {
    "MLIR": {long_body: 1000, public_functions: 20},
    "gpu.module": {long_kernel: 1000, many_launches: 1000, many_kernels: 30, many_modules: 5},
    "PTX": {many_registers: 10_000, many_branches: 3000, many_entries: 1000},
}
