import re

import pytest
from random_programs import RandomProgram

import tilewright as tw

# Those that programs write as Python's operators or by other names, and those that compute nothing.
SPELLED_OTHERWISE = """
    abs negative multiply divide floor_divide remainder pow matmul equal not_equal less less_equal
    greater greater_equal bitwise_and bitwise_or bitwise_xor bitwise_invert bitwise_left_shift
    bitwise_right_shift concatenate cumsum cumprod transpose empty empty_like
    broadcast_shapes can_cast finfo iinfo isdtype result_type
    compile constant describe_device jit load thread_count tune export_records import_records
    profile list_counters cpu_bandwidth cpu_peak __dir__ __getattr__
"""


@pytest.mark.full
def test_the_programs_draw_from_every_operator():
    drawn = set(re.findall(r"(\w+)\(", " ".join(RandomProgram(s).source for s in range(2000))))
    functions = {name for name, x in vars(tw).items() if type(x).__name__ == "function"}
    offered = {*functions, *tw.nn.__all__, *tw.linalg.__all__} - set(SPELLED_OTHERWISE.split())
    # The oracle holds float64, so it would find another neighbour.
    assert offered - drawn == {"nextafter"}


@pytest.mark.sample(20)
@pytest.mark.parametrize("seed", range(2000))
def test_random_program(device, seed):
    program = RandomProgram(seed)
    print(program)
    if program.specs is None:
        device.check(program.function, *program.arguments)
    else:
        module = device.compile(program.function, *program.specs)
        device.check_compiled(module, program.function, *program.arguments)
