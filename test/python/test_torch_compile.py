"""torch.compile(backend="tilewright"): what stays with PyTorch, and what callers rely on."""

import copy
import gc
import subprocess
import sys
import weakref

import pytest
import torch
import torch.nn.functional as F
from torch import nn
from torch_cases import assert_same, check, inference, take_warnings  # noqa: F401

import tilewright as tw
from bench import models
from tilewright.torch_backend._region import Region


@pytest.fixture
def modules(monkeypatch):
    """Weak references to those that the back end has compiled."""
    compiled, original = [], Region._compile

    def record(*arguments):
        compiled.append(weakref.ref(module := original(*arguments)))
        return module

    monkeypatch.setattr(Region, "_compile", record)
    return compiled


def small_network():
    layers = nn.Conv2d(2, 4, 3), nn.BatchNorm2d(4), nn.ReLU(), nn.Flatten(), nn.Linear(36, 3)
    layers[1].running_mean.normal_()
    return nn.Sequential(*layers).eval(), torch.randn(2, 2, 5, 5)


def test_pytorch_finds_it_by_name_and_shows_the_warning():
    program = """
import sys, torch
assert "tilewright" not in sys.modules
print(torch.compile(lambda x: (-x).sort().values, backend="tilewright")(torch.arange(3)))
"""
    done = subprocess.run([sys.executable, "-c", program], capture_output=True, text=True)
    assert done.stdout == "tensor([-2, -1,  0])\n", done.stderr
    assert "PyTorch runs the operators that Tilewright lacks: sort\n" in done.stderr


@pytest.mark.parametrize(
    ("name", "sizes", "settings"),
    [
        ("minilm", (2, 40), {}),
        ("resnet18", (1,), {}),
        pytest.param("minilm", (3, 17), {"dynamic": True}, marks=pytest.mark.full),
        pytest.param("minilm", (1, 128), {"options": {"freezing": True}}, marks=pytest.mark.full),
        pytest.param("resnet18", (3,), {"options": {"freezing": True}}, marks=pytest.mark.full),
    ],
)
def test_a_real_model_leaves_no_operator_behind(name, sizes, settings, modules, caplog):
    inputs = map(torch.tensor, models.inputs_of(name, *sizes).values())
    check(models.torch_model(name), *inputs, **settings)
    assert len(modules) == 1 and not take_warnings(caplog)


def test_operators_that_we_lack_stay_with_pytorch(modules, caplog):
    def function(x):
        doubled = (x * 2).T
        other = torch.lgamma(x)  # which needs nothing of ours, and so splits nothing
        return (doubled.sort().values + doubled + other.T).sort(0).values.exp()

    check(function, torch.rand(3, 4))
    assert take_warnings(caplog) == [
        "PyTorch runs the operators that Tilewright lacks: lgamma, sort (2)"
    ]
    assert len(modules) == 3


@torch._dynamo.config.patch(capture_scalar_outputs=True, capture_dynamic_output_shape_ops=True)
def test_data_dependent_sizes_random_numbers_and_complex_types(caplog):
    def function(x):
        noise = torch.rand_like(x * 2) - torch.rand(5)
        kept = x[x > 0.5] + 1
        return noise, kept.sum() * 2, x * (x + 1).max().item(), torch.fft.fft(x + 1).real * 2

    x = torch.rand(5)
    results = []
    for each in torch.compile(function, backend="tilewright", fullgraph=True), function:
        torch.manual_seed(1)
        results.append(each(x))
    assert_same(*results)
    (warning,) = take_warnings(caplog)
    assert "rand" in warning and "fft" in warning and "mul" not in warning


@pytest.mark.parametrize("part", [lambda x: x[1], lambda x: x[:, 3]], ids=["offset", "gaps"])
def test_a_view_of_an_updated_input(part):
    def step(cache, key, position):
        cache[position] = key
        return cache[: position + 1]

    compiled = torch.compile(step, backend="tilewright")
    ours, eager = torch.zeros(8, 8, 4), torch.zeros(8, 8, 4)
    for position in range(2, 6):  # which is symbolic from the second call on
        key = torch.randn(4)
        found, expected = compiled(part(ours), key, position), step(part(eager), key, position)
        assert_same(found, expected)
        assert found.data_ptr() == part(ours).data_ptr()
    assert_same(ours, eager)


def test_filling_and_scattering_at_many_indices(caplog):
    def function(x, indices, values):
        return x.index_fill(0, indices - 500, 7), x.index_copy(0, indices, values)

    check(function, torch.randn(500, 3), torch.randperm(500)[:300], torch.randn(300, 3))
    assert not take_warnings(caplog)


def test_a_split_by_sizes_that_depend_on_data(caplog):
    def function(x, count):
        size = count.item()
        torch._check(size >= 0)
        torch._check(size <= 8)
        return x.split([2, size, 8 - size])[1] * 2

    x, count = torch.arange(10.0), torch.tensor(3)
    compiled = torch.compile(function, backend="tilewright", fullgraph=True)
    assert_same(compiled(x, count), function(x, count))
    assert "split_with_sizes" in take_warnings(caplog)[0]


@pytest.mark.parametrize("dtype", [torch.float16, torch.bfloat16], ids=str)
def test_powers_and_remainders_are_rounded(dtype):
    def function(x):
        return x**2 == x * x, (x**2).float().isinf(), (-x % 1000.7).float()

    x = torch.arange(1, 400).to(dtype)
    found = torch.compile(function, backend="tilewright")(x)
    torch.testing.assert_close(found, function(x), rtol=0, atol=0)


def test_what_would_not_be_exact_stays_with_pytorch(caplog):
    def function(image):
        return torch.linspace(0, 1000, 77, dtype=torch.int64), image == -1

    check(function, torch.randint(256, (1, 3, 6, 7), dtype=torch.uint8))
    (warning,) = take_warnings(caplog)
    assert warning.endswith("linspace, eq")


@pytest.fixture
def refusing(monkeypatch):
    def refuse(*arguments):
        raise tw.UnsupportedError("too large")

    monkeypatch.setattr(Region, "_compile", refuse)


@pytest.mark.parametrize("settings", [{"dynamic": True}, {"options": {"freezing": True}}])
def test_a_part_that_the_compiler_refuses_stays_with_pytorch(settings, refusing, caplog):
    layer = nn.Linear(4, 6)

    def function(x, count):
        y = layer(x).reshape(-1, x.shape[1] * 2)
        return y, y.max(1).values + x.shape[0] // 2, torch.arange(count + 1) * 2

    compiled = check(function, torch.randn(5, 3, 4), 7, **settings)
    x = torch.randn(8, 3, 4)
    assert_same(compiled(x, 9), function(x, 9))
    assert set(take_warnings(caplog)) == {
        "PyTorch runs a part that Tilewright cannot compile: too large"
    }


def test_what_comes_before_a_refused_part_runs_once(refusing, caplog):
    def function(x):
        return torch.rand(3) + x

    def first_calls(function):
        torch.manual_seed(1)
        return [function(torch.ones(3)) for _ in range(2)]

    assert_same(first_calls(torch.compile(function, backend="tilewright")), first_calls(function))
    assert len(take_warnings(caplog)) == 2


def test_training_gives_the_gradients_of_eager(modules, caplog):
    (backbone, x), head = small_network(), nn.Linear(3, 2)

    def loss(x):
        with torch.no_grad():
            features = backbone(x)
        return head(features.tanh()).square().sum()

    with torch.enable_grad():
        gradients = [
            torch.autograd.grad(function(x), [*head.parameters()])
            for function in (torch.compile(loss, backend="tilewright", fullgraph=True), loss)
        ]
        assert_same(*gradients)
        (warning,) = take_warnings(caplog)
        assert warning == "PyTorch runs the operators that need gradients: addmm, pow, sum"
        assert len(modules) == 1

        networks = backbone.train(), copy.deepcopy(backbone)
        torch.compile(networks[0], backend="tilewright")(x).square().sum().backward()
        networks[1](x).square().sum().backward()
    assert_same(*([[it.grad for it in n.parameters()], [*n.buffers()]] for n in networks))
    assert "convolution" in take_warnings(caplog)[0]


def test_changed_parameters_are_seen(modules):
    network, x = small_network()
    compiled, weight = check(network, x), network[0].weight

    def step():
        weight.grad = torch.ones_like(weight)
        torch.optim.SGD([weight], lr=0.5).step()

    for change in (
        step,
        lambda: network.load_state_dict(small_network()[0].state_dict()),
        lambda: weight.data.mul_(2),
        lambda: setattr(weight, "data", torch.randn(73)[1:].view(4, 2, 3, 3)),
        lambda: weight.detach().numpy().fill(0.25),
        lambda: network[1].running_var.numpy().fill(4),
        lambda: setattr(network[4], "bias", nn.Parameter(torch.ones(3))),
    ):
        before = compiled(x)
        change()
        assert_same(compiled(x), network(x))
        assert not torch.equal(compiled(x), before)
    assert len(modules) == 1


def test_freezing_takes_a_snapshot_of_each_model(modules):
    (first, x), (second, _) = small_network(), small_network()
    compiled = [check(network, x, options={"freezing": True}) for network in (first, second)]
    expected = first(x)
    first[0].weight.zero_()
    first[1].running_mean.zero_()
    assert_same(compiled[0](x), expected)

    del compiled[1], second
    gc.collect()
    assert [module() is None for module in modules] == [False, True]


@pytest.mark.parametrize("freezing", [False, True])
def test_inputs_and_buffers_are_updated_in_place(freezing):
    class Cache(nn.Module):
        def __init__(self):
            super().__init__()
            self.rows = nn.Buffer(torch.zeros(4, 3))
            self.scale = nn.Buffer(torch.ones(()))
            self.count = nn.Parameter(torch.zeros(1, dtype=torch.int64), requires_grad=False)

        def forward(self, x):
            self.rows.index_copy_(0, self.count, x[:1] * self.scale)
            self.count += 1
            x[:, 1:].mul_(2)
            return self.rows.sum(0), x

    def run(cache, function):
        x = torch.ones(2, 3)
        for _ in range(3):
            total, same = function(x)
            cache.scale += 1
        assert same is x
        return total, x, cache.state_dict()

    ours, eager = Cache(), Cache()
    compiled = torch.compile(ours, backend="tilewright", options={"freezing": freezing})
    assert_same(run(ours, compiled), run(eager, eager))


def test_results_have_the_strides_and_aliases_of_eager():
    def function(x, image):
        y = x + 1
        return y, y.T, y[1:, ::2], x[0], x.clone(), x + 1, image.relu(), image.contiguous()

    x = torch.randn(4, 6).T
    image = torch.randn(2, 3, 4, 5).to(memory_format=torch.channels_last)
    results = check(function, x, image)(x, image)
    storages = [it.untyped_storage().data_ptr() for it in (x, *results[:6])]
    assert [storages.index(it) for it in storages] == [0, 1, 1, 1, 0, 5, 6]
    with torch.enable_grad():
        results[6].add_(torch.ones((), requires_grad=True))


def test_inputs_in_any_layout():
    def function(*tensors):
        return [(x * 2, x.sum(), x.sum(-1)) for x in tensors]

    x = torch.randn(5, 8)
    check(function, x[1:, 1::2], x[0].expand(3, 8), x[2, 3], x[:0], x[:, :0], x.flatten()[1:])


def test_symbolic_sizes_compile_once(modules):
    weight = torch.randn(3, 3)

    def function(x, count, shift):
        rows, columns, _ = x.shape
        y = F.linear(x, weight).flatten(0, 1).softmax(-1)
        halves = x[:, : columns // 2] + x[:, -(columns // 2) :]
        joined = F.pad(torch.cat([x, x[:, 1:]], 1), (0, 0, 0, count))
        return y / rows, halves, joined[:, columns - 2 * columns], torch.arange(count) + shift

    def inputs(rows, columns, count, shift):
        return torch.randn(rows, columns + 1, 3)[:, 1:], count, shift

    compiled = check(function, *inputs(4, 9, 5, -7), dynamic=True)
    for sizes in (2, 6, 2, 11), (7, 31, 8, -2):
        assert_same(compiled(*(given := inputs(*sizes))), function(*given))
    assert len(modules) == 1


def test_symbolic_sizes_across_regions(modules, caplog):
    def function(x, scale):
        y = F.avg_pool2d(x, 3, 2).flatten(2) * scale
        return y.sort().values.view(-1) * y.shape[-1] ** -0.5 + torch.ones(x.shape[2]).sum()

    compiled = check(function, torch.randn(2, 3, 7, 9), 0.5, dynamic=True)
    count, x = len(modules), torch.randn(4, 5, 12, 8)
    assert_same(compiled(x, 1.5), function(x, 1.5))
    assert len(modules) == count
    assert take_warnings(caplog) == ["PyTorch runs the operators that Tilewright lacks: sort"]


def test_a_symbolic_size_that_is_1_broadcasts():
    def function(x, y):
        return F.avg_pool2d(x, 4) * y + torch.tensor([2.0])

    compiled = check(function, torch.randn(2, 5, 6), y := torch.randn(2, 3, 3), dynamic=True)
    assert_same(compiled(x := torch.randn(2, 13, 14), y), function(x, y))


def test_autocast_and_inference_mode():
    network, x = small_network()
    with torch.inference_mode(), torch.autocast("cpu"):
        assert check(network, x)(x).dtype == torch.bfloat16


def test_bad_data_raises_as_in_eager():
    def function(table, indices, divisor):
        return F.embedding(indices, table), indices // divisor

    table, one = torch.randn(4, 2), torch.tensor([1])
    compiled = check(function, table, one * 3, one)
    for index in (4, -1):
        with pytest.raises(IndexError, match=r"test_torch_compile\.py:\d+.*out of range"):
            compiled(table, one * index, one)
    with pytest.raises(tw.Error, match="divided by zero"):
        compiled(table, one * 3, one * 0)


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ({"options": {"frozen": True}}, "no option 'frozen'"),
        ({"options": {"precision": "low"}}, "'f32' or 'tf32'"),
        ({"mode": "max-autotune"}, "no mode 'max-autotune'"),
    ],
)
def test_a_wrong_option(settings, message):
    with pytest.raises(Exception, match=message):
        check(lambda x: x + 1, torch.ones(2), **settings)


def test_another_device(modules):
    check(*small_network(), options={"device": "sim", "target": "cuda:sm_80"})
    assert modules[0]().targets == ["cuda:sm_80"]


def test_tensors_on_a_gpu(request):
    if "cuda" not in (request.config.getoption("device") or []):
        pytest.skip("needs a GPU: run with --device cuda")
    network, x = small_network()
    with torch.backends.cudnn.flags(allow_tf32=False):
        check(network.cuda(), x.cuda(), dynamic=True)
