import json
from pathlib import Path

import numpy as np
import onnx
import pytest
from onnx import helper, numpy_helper
from onnx.reference import ReferenceEvaluator

import conversion


def write_model(path, activation="Relu"):
    """As Keras exports one: channels last, SAME padding, and a shape that the graph computes."""
    rng = np.random.default_rng(0)
    constants = {
        "kernel": rng.normal(size=(4, 2, 3, 3)).astype(np.float32),
        "matrix": rng.normal(size=(36, 3)).astype(np.float32),
        "first": np.array([0]),
        "rest": np.array([-1]),
    }
    nodes = [
        helper.make_node("Transpose", ["x"], ["a"], perm=[0, 3, 1, 2]),
        helper.make_node("Conv", ["a", "kernel"], ["b"], auto_pad="SAME_UPPER", strides=[2, 2]),
        helper.make_node(activation, ["b"], ["c"]),
        helper.make_node("Shape", ["c"], ["shape"]),
        helper.make_node("Gather", ["shape", "first"], ["n"]),
        helper.make_node("Concat", ["n", "rest"], ["flat"], axis=0),
        helper.make_node("Reshape", ["c", "flat"], ["d"]),
        helper.make_node("MatMul", ["d", "matrix"], ["y"]),
    ]
    x, y = (
        [helper.make_tensor_value_info(name, onnx.TensorProto.FLOAT, shape)]
        for name, shape in (("x", ["n", 6, 6, 2]), ("y", ["n", 3]))
    )
    weights = [numpy_helper.from_array(values, name) for name, values in constants.items()]
    onnx.save(helper.make_model(helper.make_graph(nodes, "net", x, y, weights)), path)
    states = rng.normal(size=(60, 6, 6, 2)).astype(np.float32)
    np.save("data.npy", states)
    return states


def test_an_onnx_file_becomes_a_policy(ranvier):
    states = write_model("net.onnx")
    status, output, _ = ranvier("convert net.onnx data.npy --out policy.h5 --json")
    assert (status, json.loads(output)["states"]) == (0, 12)
    (expected,) = ReferenceEvaluator("net.onnx").run(None, {"x": states})
    found = conversion.Policy.load("policy.h5").predict(states)
    np.testing.assert_allclose(found, expected, atol=0.05 * expected.std())


@pytest.mark.parametrize(
    ("line", "message"),
    [
        ("odd.onnx data.npy", "'Softplus'"),
        ("net.pt2 data.npy", "pickles"),
        ("text.onnx data.npy", "not an ONNX file"),
        ("net.onnx pickled.npy", "not an .npy"),
        ("net.onnx flat.npy", "has shape (6, 6, 2)"),
        ("net.onnx data.npy --out data.npy --overwrite", "input"),
    ],
)
def test_bad_input_is_named(ranvier, line, message):
    write_model("odd.onnx", "Softplus")
    np.save("flat.npy", write_model("net.onnx").reshape(60, -1))
    np.save("pickled.npy", np.array([{}]))
    Path("text.onnx").write_text("not a model")
    status, _, errors = ranvier(f"convert {line}")
    assert (status, message in errors) == (2, True), errors
