"""window_ops.py [N]: prints a case for against_numpy.py for each named convolution and pooling.

With N, for every Nth. Strides, dilations and which sizes are dynamic vary from case to case.
"""

import random
import sys

# The layouts of the image, the weights and the result. A window's axes are in capitals.
CONVOLUTIONS = {
    "conv_1d": "w W w",
    "conv_2d": "hw HW hw",
    "conv_3d": "dhw DHW dhw",
    "conv_1d_nwc_wcf": "nwc Wcf nwf",
    "conv_1d_ncw_fcw": "ncw fcW nfw",
    "conv_2d_nhwc_hwcf": "nhwc HWcf nhwf",
    "conv_2d_nhwc_fhwc": "nhwc fHWc nhwf",
    "conv_2d_nchw_fchw": "nchw fcHW nfhw",
    "conv_2d_ngchw_fgchw": "ngchw fgcHW ngfhw",
    "conv_2d_ngchw_gfchw": "ngchw gfcHW ngfhw",
    "conv_2d_nhwgc_gfhwc": "nhwgc gfHWc nhwgf",
    "conv_3d_ndhwc_dhwcf": "ndhwc DHWcf ndhwf",
    "conv_3d_ncdhw_fcdhw": "ncdhw fcDHW nfdhw",
    "depthwise_conv_1d_nwc_wc": "nwc Wc nwc",
    "depthwise_conv_1d_ncw_cw": "ncw cW ncw",
    "depthwise_conv_1d_nwc_wcm": "nwc Wcm nwcm",
    "depthwise_conv_2d_nhwc_hwc": "nhwc HWc nhwc",
    "depthwise_conv_2d_nchw_chw": "nchw cHW nchw",
    "depthwise_conv_2d_nhwc_hwcm": "nhwc HWcm nhwcm",
    "depthwise_conv_3d_ndhwc_dhwc": "ndhwc DHWc ndhwc",
    "depthwise_conv_3d_ncdhw_cdhw": "ncdhw cDHW ncdhw",
    "depthwise_conv_3d_ndhwc_dhwcm": "ndhwc DHWcm ndhwcm",
}
QUANTIZED = [
    "conv_2d_nhwc_hwcf",
    "conv_2d_nhwc_fhwc",
    "conv_2d_nchw_fchw",
    "conv_2d_nhwgc_gfhwc",
    "conv_2d_ngchw_gfchw",
    "conv_3d_ndhwc_dhwcf",
    "depthwise_conv_2d_nhwc_hwc",
    "depthwise_conv_2d_nhwc_hwcm",
]
POOLINGS = {
    "nwc": "sum max min max_unsigned min_unsigned",
    "ncw": "sum max",
    "nhwc": "sum max min max_unsigned min_unsigned",
    "nchw": "sum max",
    "ndhwc": "sum max min",
}


def answer_of(op, image, weights, result, strides, dilations):
    places = "".join(axis for axis in image if axis in "dhw")
    order = places + "".join(axis for axis in image if axis not in places)
    shape = f"[w.shape[i] for i in {[weights.index(axis) for axis in places.upper()]}]"
    x, w = ("(np.int32(x) - 3)", "(np.int32(w) + 2)") if op.endswith("_q") else ("x", "w")
    views = f"windows(np.einsum('{image}->{order}', {x}), {shape}, {strides}, {dilations})"
    axes = order + places.upper()
    if "conv" in op:
        return f"y + np.einsum('{axes},{weights}->{result}', {views}, {w})"
    taps = tuple(range(-len(places), 0))
    kind = op.split("_")[2]
    join = {"sum": "np.add", "max": "np.maximum", "min": "np.minimum"}[kind]
    seen, own = ("u4", "i4") if op.endswith("unsigned") else ("f4", "f4")
    pooled = f"np.einsum('{order}->{result}', {join}.reduce({views}.view('{seen}'), {taps}))"
    return f"{join}(y.view('{seen}'), {pooled}).view('{own}')"


def print_case(op, image, weights, result):
    draw = random.Random(op)
    places = [axis for axis in image if axis in "dhw"]
    is_plain = len(places) == len(image)
    strides, dilations = ([1 if is_plain else draw.randint(1, 2) for _ in places] for _ in "sd")
    sizes = {"n": 2, "g": 2, "m": 2, "c": 3, "f": 5, "d": 2, "h": 3, "w": 9, "D": 2, "H": 3, "W": 2}
    reach = {
        axis: (sizes[axis] - 1) * stride + (sizes[axis.upper()] - 1) * dilation + 1
        for axis, stride, dilation in zip(places, strides, dilations, strict=True)
    }
    shapes = [[(sizes | reach)[axis] for axis in image]]
    shapes += [[sizes[axis] for axis in layout] for layout in (weights, result)]
    elements = ["i32" if op.endswith("unsigned") else "f32"] * 3
    if op.endswith("_q"):
        elements = ["i8", "i8", "i32"]
    dynamic = draw.choice(["", "n", "ndhw", "".join(sizes)])
    x, w, y = (
        "tensor<{}x{}>".format(
            "x".join("?" if a in dynamic else str(n) for a, n in zip(layout, shape, strict=True)),
            element,
        )
        for layout, shape, element in zip((image, weights, result), shapes, elements, strict=True)
    )
    call = ", ".join(f"{n}={e}(*{s})" for n, e, s in zip("xwy", elements, shapes, strict=True))
    steps = ", ".join(
        f"{name} = dense<{numbers}> : tensor<{len(places)}xi64>"
        for name, numbers in (("strides", strides), ("dilations", dilations))
        if not is_plain
    )
    zeros, zero_types = (", %a, %b", ", i32, i32") if op.endswith("_q") else ("", "")
    print(f"""
// NUMPY: {op}({call}) -> {answer_of(op, image, weights, result, strides, dilations)}
func.func @{op}(%x: {x}, %w: {w}, %y: {y}) -> {y} {{
  %a = arith.constant 3 : i32
  %b = arith.constant -2 : i32
  %0 = linalg.{op} {{{steps}}} ins(%x, %w{zeros} : {x}, {w}{zero_types}) outs(%y : {y}) -> {y}
  return %0 : {y}
}}""")


cases = [(op, *layouts.split()) for op, layouts in CONVOLUTIONS.items()]
cases += [(f"{op}_q", *CONVOLUTIONS[op].split()) for op in QUANTIZED]
cases += [
    (f"pooling_{layout}_{kind}", layout, "".join(a for a in layout.upper() if a in "DHW"), layout)
    for layout, kinds in POOLINGS.items()
    for kind in kinds.split()
]
for case in cases[:: int(sys.argv[1]) if sys.argv[1:] else 1]:
    print_case(*case)
