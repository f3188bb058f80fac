"""DINOv2-small as an ONNX graph, built from the published safetensors."""

import numpy as np
from onnx import ModelProto, NodeProto, TensorProto, helper, numpy_helper

from rtm_core.arrays import Array, Arrays

_LAYERS = 12
_MIDDLE = 9
"""After this many layers the tokens still say more of texture and shape than of what a thing is."""
_HEADS = 6
_CONTRIB = "com.microsoft"
_KEPT_EXACT = "encoder.layer.4.mlp.fc2"
"""Its input holds the registers' huge activations, beside which the patches' would round to nothing."""


def build_graph(weights: Arrays, quantised: bool) -> ModelProto:
    """A graph from `patches` (1, N, 588) and `positions` (1, N, 384) to two sets of tokens (1, 5 + N, 384).

    They are the last layer's and a middle one's. The class token and four registers come first.
    """
    graph = _Builder(weights, quantised)
    tokens = [graph.embed()]
    for layer in range(_LAYERS):
        tokens.append(graph.block(tokens[-1], f"encoder.layer.{layer}"))
    names = ("patches", "positions", *(graph.normalise(tokens[n], "layernorm") for n in (_LAYERS, _MIDDLE)))
    ends = [helper.make_tensor_value_info(name, TensorProto.FLOAT, [1, None, None]) for name in names]
    body = helper.make_graph(graph.nodes, "dinov2", ends[:2], ends[2:], graph.constants)
    versions = [helper.make_opsetid("", 17), helper.make_opsetid(_CONTRIB, 1)]
    return helper.make_model(body, opset_imports=versions, ir_version=8)


class _Builder:
    def __init__(self, weights: Arrays, quantised: bool) -> None:
        self.weights = weights
        self.quantised = quantised
        self.nodes: list[NodeProto] = []
        self.constants: list[TensorProto] = []

    def node(self, kind: str, *inputs: str | Array, domain: str = "", **attributes: float) -> str:
        names = [name if isinstance(name, str) else self.constant(name) for name in inputs]
        output = f"{kind}{len(self.nodes)}"
        self.nodes.append(helper.make_node(kind, names, [output], None, None, domain, None, **attributes))
        return output

    def constant(self, value: Array) -> str:
        name = f"constant{len(self.constants)}"
        self.constants.append(numpy_helper.from_array(np.ascontiguousarray(value), name))
        return name

    def embed(self) -> str:
        part = {name.removeprefix("embeddings."): value for name, value in self.weights.items()}
        kernel = part["patch_embeddings.projection.weight"].transpose(2, 3, 1, 0)
        tokens = self.node("MatMul", "patches", kernel.reshape(-1, kernel.shape[-1]))
        tokens = self.node("Add", tokens, part["patch_embeddings.projection.bias"])
        prefix = [part["cls_token"] + part["position_embeddings"][:, :1], part["register_tokens"]]
        return self.node("Concat", np.concatenate(prefix, 1), self.node("Add", tokens, "positions"), axis=1)

    def normalise(self, tokens: str, name: str) -> str:
        gain, bias = self.weights[f"{name}.weight"], self.weights[f"{name}.bias"]
        return self.node("LayerNormalization", tokens, gain, bias, epsilon=1e-6)

    def linear(self, tokens: str, name: str, gain: Array | float = 1.0) -> str:
        matrix, bias = self.weights[f"{name}.weight"].T * gain, self.weights[f"{name}.bias"] * gain
        if not self.quantised or name == _KEPT_EXACT:
            return self.node("Add", self.node("MatMul", tokens, matrix), bias)
        # Seven bits: processors without VNNI add pairs of products in 16 bits, which eight would overflow.
        steps = np.maximum(np.abs(matrix).max(0), 1e-12) / 64
        integers = np.round(matrix / steps).astype(np.int8)
        return self.node("DynamicQuantizeMatMul", tokens, integers, steps, "", bias, domain=_CONTRIB)

    def block(self, tokens: str, name: str) -> str:
        normal = self.normalise(tokens, f"{name}.norm1")
        parts = [self.linear(normal, f"{name}.attention.attention.{p}") for p in ("query", "key", "value")]
        attended = self.node("MultiHeadAttention", *parts, domain=_CONTRIB, num_heads=_HEADS)
        gain = self.weights[f"{name}.layer_scale1.lambda1"]
        tokens = self.node("Add", tokens, self.linear(attended, f"{name}.attention.output.dense", gain))
        hidden = self.linear(self.normalise(tokens, f"{name}.norm2"), f"{name}.mlp.fc1")
        hidden = self.node("Gelu", hidden, domain=_CONTRIB)
        gain = self.weights[f"{name}.layer_scale2.lambda1"]
        return self.node("Add", tokens, self.linear(hidden, f"{name}.mlp.fc2", gain))
