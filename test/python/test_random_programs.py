import pytest
from random_programs import RandomProgram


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
