"""Models and weights as files come: with odd names, external data, functions, unknown ops and damage."""

import json

import numpy as np
import onnx
import onnx.parser
import pytest
import safetensors.torch
import torch
from onnx import numpy_helper
from running import Refusal, assert_close, call, ours, theirs

X = np.arange(6, dtype=np.float32).reshape(2, 3) / 4
HEAD = '<ir_version: 8, opset_import: ["" : 18, "local" : 1, "com.example" : 3]>\n'


def saved(folder, text, **weights):
    model = onnx.parser.parse_model(HEAD + text)
    model.graph.initializer.extend(numpy_helper.from_array(value, name) for name, value in weights.items())
    onnx.save(model, folder / "model.onnx")
    return folder / "model.onnx"


def edited(path, change):
    model = onnx.load(path, load_external_data=False)
    change(model.graph)
    path.write_bytes(model.SerializeToString())


def test_names_are_taken_exactly_and_survive_an_export(tmp_path):
    def rename(graph):
        graph.input[0].name = graph.node[0].input[0] = "serving/input.1:0"
        graph.output[0].name = graph.node[0].output[0] = "größe <b>:1"

    edited(path := saved(tmp_path, "g (float[N, 3] x) => (float[N, 3] y) { y = Neg(x) }"), rename)
    call("gradweave", "freeze", path, "--out", tmp_path / "again.onnx")
    (tmp_path / "again.onnx").rename(tmp_path / "no_ending")
    for model in (path, tmp_path / "no_ending"):
        assert_close(ours(model, {"serving/input.1:0": X}, ["größe <b>:1"])[0], -X)


def test_nodes_in_any_order_and_functions_with_attributes(tmp_path):
    path = saved(
        tmp_path,
        """g (float[N, 3] x) => (float[N, 3] y) { y = local.twice<slope = 0.5>(h) h = local.leak(x) }
        <domain: "local", opset_import: ["" : 18]>
            leak <alpha: float = 0.25> (a) => (b) { n = Neg(a) b = LeakyRelu<alpha: float = @alpha>(n) }
        <domain: "local", opset_import: ["" : 18, "local" : 1]>
            twice <slope> (a) => (b)
            { m = local.leak<alpha: float = @slope>(a) b = local.leak<alpha: float = @slope>(m) }""",
    )
    assert_close(ours(path, {"x": X}, ["y"])[0], -X / 8)


def test_a_function_that_calls_itself_is_refused(tmp_path):
    path = saved(
        tmp_path,
        """g (float[N, 3] x) => (float[N, 3] y) { y = local.f(x) }
        <domain: "local", opset_import: ["local" : 1]> f (a) => (b) { m = local.f(a) b = local.f(m) }""",
    )
    with pytest.raises(Refusal, match="call themselves"):
        call("gradweave", "graph", path)


def test_functions_that_multiply_are_refused_before_they_are_inlined(tmp_path):
    head = '<domain: "local", opset_import: ["" : 18, "local" : 1]>'
    doubling = [
        f"{head} f{n} (a) => (b) {{ m = local.f{n + 1}(a) b = local.f{n + 1}(m) }}" for n in range(35)
    ]
    last = f"{head} f35 (a) => (b) {{ b = Neg(a) }}"
    path = saved(tmp_path, " ".join(["g (float[3] x) => (float[3] y) { y = local.f0(x) }", *doubling, last]))
    with pytest.raises(Refusal, match="a model of 12582910 nodes"):
        call("gradweave", "graph", path)


def test_an_unknown_op_costs_only_the_runs_that_need_it(tmp_path):
    path = saved(
        tmp_path,
        """g (float[N, 3] x) => (float[N, 3] y, float[N, 3] z) <float[N, 3] b> {
            y = Neg(x) a = com.example.First(x) t = Transpose(a) b = com.example.Second(t) z = Abs(b) }""",
    )
    assert_close(ours(path, {"x": X}, ["y"])[0], -X)
    with pytest.raises(Refusal, match=r"First \(com.example, opset 3\), Second \(com.example, opset 3\)"):
        ours(path, {"x": X}, ["z"])
    assert_close(ours(path, {"b": -X}, ["z"])[0], X)


def test_a_loop_and_a_branch_on_the_data_with_gradients(tmp_path):
    path = saved(
        tmp_path,
        """g (float[N, 3] x) => (float[N, 3] y, float[K] sums) {
            go = Constant<value = bool {1}>()
            y, sums = Loop<body = b (int64 i, bool c, float[N, 3] s)
                => (bool more, float[N, 3] next, float sum) {
                sum = ReduceSum<keepdims = 0>(s)
            low = Constant<value_float = 6.0>() high = Constant<value_float = 50.0>()
                small = Less(sum, low) more = Less(sum, high)
                next = If(small)
            <then_branch = t () => (float[N, 3] u) { u = Add(s, x) },
            else_branch = e () => (float[N, 3] v) { v = Add(s, s) }>
            }>("", go, x) }""",
    )
    expected = theirs(path, {"x": X})
    y, sums, slope = ours(path, {"x": X}, ["y", "sums"], gradients=["x"])
    assert_close(y, expected["y"])
    assert_close(sums, expected["sums"])
    assert_close(slope * X, y)


@pytest.mark.parametrize("dtype", [np.float32, np.float16])
def test_external_data_comes_only_from_below_the_models_folder(tmp_path, dtype):
    (folder := tmp_path / "model/weights").mkdir(parents=True)
    kind = "float16" if dtype == np.float16 else "float"
    path = saved(
        folder.parent, f"g ({kind}[N, 3] x) => ({kind}[N, 3] y) {{ y = Mul(x, w) }}", w=X.astype(dtype)
    )
    onnx.save(onnx.load(path), path, save_as_external_data=True, location="weights/all.bin", size_threshold=0)
    assert_close(ours(path, {"x": X.astype(dtype)}, ["y"])[0], (X * X).astype(dtype))

    (folder / "all.bin").rename(tmp_path / "outside.bin")
    (folder / "link.bin").symlink_to(tmp_path / "outside.bin")
    (folder / "short.bin").write_bytes(b"12")
    faults = dict.fromkeys(
        ["../outside.bin", str(tmp_path / "outside.bin"), "weights/link.bin"], "leads out of the folder"
    )
    for location, message in {
        **faults,
        "weights/all.bin": "No such file",
        "weights/short.bin": "cut short",
    }.items():
        edited(
            path,
            lambda graph, location=location: setattr(
                graph.initializer[0].external_data[0], "value", location
            ),
        )
        with pytest.raises(Refusal, match=message):
            call("gradweave", "graph", path)


def test_a_model_that_is_cut_short_anywhere_is_refused(tmp_path):
    path = saved(tmp_path, "g (float[N, 3] x) => (float[N, 3] y) { y = Mul(x, w) }", w=X)
    whole = path.read_bytes()
    for length in range(0, whole.index(b"local") - 4, 5):
        path.write_bytes(whole[:length])
        with pytest.raises(Refusal, match="cannot import"):
            call("gradweave", "graph", path)


class Small(torch.nn.Module):
    def __init__(self):
        super().__init__()
        self.features = torch.nn.Sequential(torch.nn.Conv2d(3, 4, 3, padding=1), torch.nn.BatchNorm2d(4))
        self.lstm = torch.nn.LSTM(4, 7, batch_first=True)
        self.head = torch.nn.Linear(7, 7)
        for value in self.features[1].state_dict().values():
            value.copy_(torch.rand(value.shape) + 0.5)

    def forward(self, x):
        return self.head(self.lstm(self.features(x.permute(0, 3, 1, 2)).flatten(2).transpose(1, 2))[0][:, -1])


@pytest.mark.parametrize("dtype", [torch.float32, torch.float16, torch.bfloat16])
def test_pytorchs_weights_load_into_our_layers(tmp_path, dtype):
    torch.manual_seed(0)
    model, x = Small().eval().to(dtype), torch.randn(2, 6, 5, 3)
    safetensors.torch.save_file(model.state_dict(), tmp_path / "model.safetensors")
    np.save(tmp_path / "x.npy", x.numpy())
    call("onnx_driver", "load", "model.safetensors", "x.npy", "y.npy", "ours.safetensors", cwd=tmp_path)
    assert_close(np.load(tmp_path / "y.npy"), model.float()(x).detach().numpy())
    written = safetensors.torch.load_file(tmp_path / "ours.safetensors")
    assert torch.equal(written["sequential.head.kernel"], model.head.weight.T)


def test_sharded_weights_from_transformers_and_a_checkpoint_for_an_onnx_model(tmp_path):
    import transformers

    config = transformers.BertConfig(
        vocab_size=50, hidden_size=16, num_hidden_layers=1, num_attention_heads=2
    )
    model = transformers.BertModel(config)
    model.save_pretrained(tmp_path / "bert", max_shard_size="100KB")
    assert len(list((tmp_path / "bert").glob("*.safetensors"))) > 1
    listed = json.loads(call("gradweave", "checkpoint", tmp_path / "bert", "--json"))
    assert {entry["name"]: entry["shape"] for entry in listed} == {
        key: list(value.shape) for key, value in model.state_dict().items()
    }

    weights = {"pooler.dense.weight": np.zeros((16, 16), np.float32)}
    path = saved(
        tmp_path, 'g (float[N, 16] x) => (float[N, 16] y) { y = MatMul(x, "pooler.dense.weight") }', **weights
    )
    (result,) = ours(path, {"x": np.eye(16, dtype=np.float32)}, ["y"], "--checkpoint", tmp_path / "bert")
    assert_close(result, model.pooler.dense.weight.detach().numpy())


def test_weights_without_a_name_are_called_after_their_place(tmp_path):
    def rename(graph):
        graph.node[0].name = "/head/Gemm"
        for place, weight in enumerate(graph.initializer, 1):
            weight.name = graph.node[0].input[place] = f"onnx::Gemm_{place}"

    text = "g (float[N, 3] x) => (float[N, 2] y) { y = Gemm(x, w, b) }"
    edited(path := saved(tmp_path, text, w=X.T.copy(), b=X[:, 0].copy()), rename)
    weights, bias = ours(path, {}, ["head/Gemm/input_1", "head/Gemm/input_2"])
    assert_close(weights, X.T)
    assert_close(bias, X[:, 0])


def test_an_output_that_others_read_can_be_fed_and_has_a_gradient(tmp_path):
    path = saved(
        tmp_path,
        "g (float[N, 3] x) => (float[N, 3] f, float[N, 3] y, float[N, 3] x) { f = Neg(x) y = Add(f, f) }",
    )
    call("gradweave", "freeze", path, "--out", tmp_path / "again.onnx")
    onnx.checker.check_model(tmp_path / "again.onnx")
    assert_close(theirs(tmp_path / "again.onnx", {"x": X})["x"], X)
    assert_close(ours(path, {"x": X}, ["x"])[0], X)
    assert_close(ours(path, {"f": X}, ["y"])[0], 2 * X)
    assert_close(ours(path, {"x": X}, ["y"], gradients=["f"])[1], np.full_like(X, 2))


@pytest.mark.parametrize(
    "node",
    ["ReduceL2(x, axes)", "LpNormalization(x)", "GlobalLpPool<p = 3>(x)", "LpPool<kernel_shape = [3]>(x)"],
)
def test_a_norm_has_a_finite_gradient_at_zero(tmp_path, node):
    path = saved(tmp_path, f"g (float[1, 2, 3] x) => (float[1, 2, ?] y) {{ y = {node} }}", axes=np.array([2]))
    rows = (X * np.float32([[0], [1]]))[None]
    y, gradient = ours(path, {"x": rows}, ["y"], gradients=["x"])
    assert_close(y, np.nan_to_num(theirs(path, {"x": rows})["y"]))
    assert not gradient[0, 0].any() and gradient[0, 1].any() and np.isfinite(gradient).all()


@pytest.mark.parametrize(
    ("result", "nodes"),
    [
        ("uint8", "y = QuantizeLinear(x, steps, zeros)"),
        ("int8", "q = QuantizeLinear(x, step, lowest) y = Pad(q, pads, lowest)"),
        (
            "float",
            'y = Resize<mode = "linear", coordinate_transformation_mode = "align_corners">(x, , scales)',
        ),
    ],
)
def test_rare_forms_agree_with_onnx_runtime_also_when_exported(tmp_path, result, nodes):
    path = saved(
        tmp_path,
        f"g (float[2, 3] x) => ({result}[?, ?] y) {{ {nodes} }}",
        steps=np.float32([0.001, 0.002, 0.1]),
        zeros=np.uint8([0, 1, 2]),
        step=np.array(0.01, np.float32),
        lowest=np.array(-128, np.int8),
        pads=np.array([0, 1, 0, 1]),
        scales=np.float32([1, 1.5]),
    )
    call("gradweave", "freeze", path, "--out", tmp_path / "again.onnx")
    expected = theirs(path, {"x": X})["y"]
    assert_close(ours(path, {"x": X}, ["y"])[0], expected)
    assert_close(theirs(tmp_path / "again.onnx", {"x": X})["y"], expected)


def test_a_graph_is_not_logged_over_the_log_that_it_came_from(tmp_path):
    path = saved(tmp_path, "g (float[N, 3] x) => (float[N, 3] y) { y = Neg(x) }")
    call("gradweave", "graph", path, "--logdir", tmp_path / "log")
    with pytest.raises(Refusal, match="would hide the graph"):
        call("gradweave", "graph", tmp_path / "log", "--logdir", tmp_path / "log")
    (events,) = (tmp_path / "log").glob("*tfevents*")
    for source, logdir in (("log/", "log/view"), (events, "log")):
        with pytest.raises(Refusal, match="would hide the graph"):
            call("gradweave", "graph", source, "--logdir", logdir, cwd=tmp_path)
    call("gradweave", "graph", "log", "--logdir", "log_view", cwd=tmp_path)


def test_a_checkpoint_replaces_the_statistics_with_the_weights(tmp_path):
    def network(seed):
        torch.manual_seed(seed)
        model = torch.nn.Sequential(torch.nn.Conv2d(2, 4, 3), torch.nn.BatchNorm2d(4))
        for value in model[1].parameters():
            torch.nn.init.normal_(value)
        model(torch.randn(8, 2, 5, 5) * (1 + seed))
        return model.eval()

    x, tuned, path = torch.randn(1, 2, 5, 5), network(2), tmp_path / "model.onnx"
    names = {"input_names": ["x"], "output_names": ["y"]}
    torch.onnx.export(network(1), (x,), path, do_constant_folding=False, dynamo=False, **names)
    safetensors.torch.save_file(tuned.state_dict(), weights := tmp_path / "tuned.safetensors")
    expected = tuned(x).detach().numpy()
    assert_close(ours(path, {"x": x.numpy()}, ["y"], "--checkpoint", weights)[0], expected)
    call("gradweave", "freeze", path, "--checkpoint", weights, "--out", tmp_path / "tuned.onnx")
    assert_close(theirs(tmp_path / "tuned.onnx", {"x": x.numpy()})["y"], expected)
