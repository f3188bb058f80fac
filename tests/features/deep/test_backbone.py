"""The network, with generated weights of its real shapes, and the real ones if RTM_WEIGHTS names them."""

import hashlib
import os
import shutil
import subprocess
import sys
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from types import SimpleNamespace

import numpy as np
import pytest
from safetensors.numpy import load_file, save_file
from scipy.special import erf, softmax

from rtm_core import WeightsUnavailable, cluster
from rtm_core.features.deep import backbone, vit_graph, weights
from rtm_core.features.extractor import Extractor
from rtm_core.settings import FeatureSettings
from rtm_napari.samples import sample_folder

REAL = os.environ.get("RTM_WEIGHTS")
LAYER = "encoder.layer.0"


@pytest.fixture(autouse=True)
def empty_cache(tmp_path, monkeypatch):
    monkeypatch.setattr(weights, "_folder", lambda: tmp_path / "cache")
    monkeypatch.delenv("RTM_WEIGHTS", raising=False)
    monkeypatch.setattr(weights, "_given", None)
    backbone._the_network.cache_clear()
    yield
    backbone._the_network.cache_clear()
    backbone._positions.cache_clear()
    backbone._blank_tokens.cache_clear()


@pytest.fixture
def generated(tmp_path, monkeypatch):
    """A weights file for a network of one layer, which the checksum is made to accept."""
    shapes = {
        "embeddings.cls_token": (1, 1, 384),
        "embeddings.register_tokens": (1, 4, 384),
        "embeddings.position_embeddings": (1, 1 + 3 * 3, 384),
        f"{LAYER}.layer_scale1.lambda1": (384,),
        f"{LAYER}.layer_scale2.lambda1": (384,),
    }
    square = ["attention.query", "attention.key", "attention.value", "output.dense"]
    layers = {f"{LAYER}.attention.{name}": (384, 384) for name in square}
    layers |= {f"{LAYER}.mlp.fc1": (64, 384), f"{LAYER}.mlp.fc2": (384, 64)}
    layers |= dict.fromkeys((f"{LAYER}.norm1", f"{LAYER}.norm2", "layernorm"), (384,))
    layers["embeddings.patch_embeddings.projection"] = (384, 3, 14, 14)
    for name, shape in layers.items():
        shapes |= {f"{name}.weight": shape, f"{name}.bias": shape[:1]}
    rng = np.random.default_rng(0)
    arrays = {n: rng.normal(0, 0.5 if len(s) == 1 else 0.06, s).astype(np.float32) for n, s in shapes.items()}
    save_file(arrays, file := tmp_path / "model.safetensors")
    monkeypatch.setattr(weights, "SHA256", hashlib.sha256(file.read_bytes()).hexdigest())
    monkeypatch.setattr(vit_graph, "_LAYERS", 1)
    monkeypatch.setattr(vit_graph, "_MIDDLE", 0)
    return file


def plain_forward(w, patches):
    def linear(x, name):
        return x @ w[f"{name}.weight"].T + w[f"{name}.bias"]

    def norm(x, name):
        return (x - x.mean(1, keepdims=True)) / x.std(1, keepdims=True) * w[f"{name}.weight"] + w[
            f"{name}.bias"
        ]

    name = "embeddings.patch_embeddings.projection"
    x = np.einsum("nyxc,ocyx->no", patches.reshape(-1, 14, 14, 3), w[f"{name}.weight"]) + w[f"{name}.bias"]
    x = np.vstack([w["embeddings.cls_token"][0], x]) + w["embeddings.position_embeddings"][0]
    x = np.vstack([x[:1], w["embeddings.register_tokens"][0], x[1:]])
    heads = (
        linear(norm(x, f"{LAYER}.norm1"), f"{LAYER}.attention.attention.{p}")
        for p in ("query", "key", "value")
    )
    q, k, v = (head.reshape(-1, 6, 64).swapaxes(0, 1) for head in heads)
    attended = (softmax(q @ k.swapaxes(1, 2) / 8, 2) @ v).swapaxes(0, 1).reshape(-1, 384)
    x = x + linear(attended, f"{LAYER}.attention.output.dense") * w[f"{LAYER}.layer_scale1.lambda1"]
    hidden = linear(norm(x, f"{LAYER}.norm2"), f"{LAYER}.mlp.fc1")
    hidden *= (1 + erf(hidden / 2**0.5)) / 2
    return norm(x + linear(hidden, f"{LAYER}.mlp.fc2") * w[f"{LAYER}.layer_scale2.lambda1"], "layernorm")


def cosines(a, b):
    return (a * b).sum(1) / np.linalg.norm(a, axis=1) / np.linalg.norm(b, axis=1)


def test_the_graph_computes_a_vision_transformer(generated):
    weights.install_weights(generated)
    patches = backbone.cut_patches(np.random.default_rng(0).random((42, 42, 3), np.float32), 1)
    assert (
        cosines(backbone.run_network(patches)[0], plain_forward(load_file(generated), patches)).min() > 0.999
    )


@pytest.mark.parametrize("shape", [(1, 1, 1), (30, 900, 3), (50, 40, 2), (50, 40, 6)])
def test_a_local_file_serves_images_of_any_shape(generated, monkeypatch, shape):
    monkeypatch.setenv("RTM_WEIGHTS", str(generated))
    pixels = np.random.default_rng(0).random(shape, np.float32)
    table = Extractor.fit(FeatureSettings(), [lambda: pixels]).prepare(pixels).table
    assert table.features["deep"].shape == (len(table), 384)
    assert np.abs(table.features["deep"]).sum(1).min() > 0


def test_the_download_happens_once_and_reports_progress(generated, monkeypatch):
    calls, reports = [], []

    def download(repository, file, revision, tqdm_class, **options):
        calls.append(revision)
        with tqdm_class(total=88e6) as bar:
            bar.update(40e6)
        while 40 not in reports:
            pass
        return str(generated)

    monkeypatch.setattr("huggingface_hub.hf_hub_download", download)
    for _ in range(2):
        weights.ensure_weights(lambda stage, done, total: reports.append(done))
    assert calls == [weights.REVISION]


def test_without_a_network_the_weights_are_unavailable():
    with pytest.raises(WeightsUnavailable, match=r"huggingface\.co"):
        weights.ensure_weights()


def test_another_file_is_refused(tmp_path):
    (tmp_path / "other").write_bytes(b"not weights")
    with pytest.raises(WeightsUnavailable, match="not the backbone's weights"):
        weights.install_weights(tmp_path / "other")


def test_a_damaged_graph_is_built_again(generated, monkeypatch):
    monkeypatch.setenv("RTM_WEIGHTS", str(generated))
    weights.ensure_weights()
    weights.graph_path(True).write_bytes(b"damaged")
    assert backbone.run_network(np.zeros((1, 1, 588), np.float32)).shape == (2, 6, 384)


@pytest.fixture
def hub(generated):
    """A stand-in for the hub on this machine. It spoils its first download, and notes every request."""
    content, requests = generated.read_bytes(), []

    class Handler(BaseHTTPRequestHandler):
        def do_HEAD(self):
            requests.append(self)
            self.send_response(200)
            self.send_header("X-Repo-Commit", weights.REVISION)
            self.send_header("ETag", f'"{weights.SHA256}"')
            self.send_header("Content-Length", str(len(content)))
            self.end_headers()

        def do_GET(self):
            first = not any(request.command == "GET" for request in requests)
            self.do_HEAD()
            self.wfile.write(bytes(len(content)) if first else content)

        def log_message(self, *_):
            pass

    with ThreadingHTTPServer(("127.0.0.1", 0), Handler) as server:
        threading.Thread(target=server.serve_forever).start()
        yield SimpleNamespace(address=f"http://127.0.0.1:{server.server_port}", requests=requests)
        server.shutdown()


def test_a_corrupt_download_is_fetched_again_and_nothing_else_is_sent(hub, tmp_path):
    script = f"""
from pathlib import Path
from rtm_core.features.deep import vit_graph, weights
weights.SHA256, vit_graph._LAYERS, vit_graph._MIDDLE = {weights.SHA256!r}, 1, 0
weights._folder = lambda: Path({str(tmp_path / "cache")!r})
weights.ensure_weights()
"""
    environment = {name: value for name, value in os.environ.items() if not name.startswith("HF_")}
    environment |= {"HF_ENDPOINT": hub.address, "HF_HOME": str(tmp_path / "hub"), "HF_TOKEN": "hf_made_up"}
    subprocess.run([sys.executable, "-c", script], env=environment | {"no_proxy": "127.0.0.1"}, check=True)
    assert weights.graph_path(True).is_file()
    assert [request.command for request in hub.requests].count("GET") == 2
    assert all(request.path.endswith(weights.FILE) for request in hub.requests)
    assert not any("Authorization" in request.headers for request in hub.requests)


@pytest.mark.parametrize(
    ("chosen", "expected"), [({}, ["1", "off"]), ({"ORT_DISABLE_TELEMETRY": "0"}, ["0"])]
)
def test_telemetry_is_off_before_the_import_unless_the_user_chose(tmp_path, chosen, expected):
    """With a stand-in for onnxruntime that prints what it finds, after every other module is imported."""
    (tmp_path / "onnxruntime.py").write_text(
        "import os\nprint(os.environ.get('ORT_DISABLE_TELEMETRY'))\n"
        "get_available_providers = list\ndisable_telemetry_events = lambda: print('off')\n"
    )
    script = """
import importlib, pkgutil, rtm_core
for module in pkgutil.walk_packages(rtm_core.__path__, "rtm_core."):
    importlib.import_module(module.name)
rtm_core.features.deep.backbone.device()
"""
    environment = {name: value for name, value in os.environ.items() if name != "ORT_DISABLE_TELEMETRY"}
    printed = subprocess.check_output(
        [sys.executable, "-c", script], env=environment | chosen, cwd=tmp_path, text=True
    )
    assert printed.split() == expected


@pytest.fixture
def gpu(generated, monkeypatch):
    """A pretended CUDA, which computes on the CPU, and fails at the step that `fails` names."""
    weights.install_weights(generated)
    runtime, state = backbone.runtime(), SimpleNamespace(fails=None, steps=[])
    session, cuda = runtime.InferenceSession, "CUDAExecutionProvider"

    def step(name):
        state.steps.append(name)
        if state.fails == name:
            raise runtime.capi.onnxruntime_pybind11_state.Fail("CUDA failure")

    class OnGpu(session):
        def __init__(self, graph, options):
            step("start")
            super().__init__(graph, options, ["CPUExecutionProvider"])

        def get_providers(self):
            return super().get_providers() if state.fails == "driver" else [cuda]

        def run(self, *arguments):
            step("run")
            return super().run(*arguments)

    def start(graph, options, providers):
        return OnGpu(graph, options) if cuda in providers else session(graph, options, providers)

    monkeypatch.setattr(runtime, "get_available_providers", lambda: [cuda, "CPUExecutionProvider"])
    monkeypatch.setattr(runtime, "preload_dlls", lambda: step("preload"))
    monkeypatch.setattr(runtime, "InferenceSession", start)
    return state


@pytest.mark.parametrize(
    ("fails", "steps", "device"),
    [
        (None, ["preload", "start", "run", "run"], "CUDA"),
        ("start", ["preload", "start"], "CPU"),
        ("driver", ["preload", "start"], "CPU"),
        ("run", ["preload", "start", "run"], "CPU"),
    ],
)
def test_a_gpu_that_fails_hands_over_to_the_cpu_and_the_graphs_stay(gpu, generated, fails, steps, device):
    gpu.fails = fails
    generated.unlink()
    for _ in range(2):
        assert backbone.run_network(np.zeros((1, 1, 588), np.float32)).shape == (2, 6, 384)
    assert (gpu.steps, backbone.device()) == (steps, device)
    assert weights.graph_path(True).is_file() and weights.graph_path(False).is_file()


def _tokens_on_a_bare_machine(folder, side):
    weights._folder = lambda: folder
    return backbone.run_network(np.zeros((side, side, 588), np.float32)).shape


def test_given_weights_reach_a_clusters_workers(generated, tmp_path, monkeypatch):
    """The worker is a thread here, which forgets the file before its first task as a process would."""
    distributed = pytest.importorskip("distributed")
    weights.install_weights(generated)
    monkeypatch.setattr(distributed.Client, "map", _forgetting_weights(distributed.Client.map))
    options = {"host": "127.0.0.1", "dashboard_address": None, "processes": False, "n_workers": 1}
    options["protocol"] = "tcp"
    options["scheduler_kwargs"] = {"dashboard_address": "127.0.0.1:0", "dashboard": False}
    with distributed.LocalCluster(**options) as local:
        shapes = cluster.map_on_cluster(
            local.scheduler_address, _tokens_on_a_bare_machine, tmp_path / "bare", [1]
        )
        assert list(shapes) == [(2, 6, 384)]
    assert (tmp_path / "bare" / "int8.onnx").is_file()


def _forgetting_weights(submit):
    def forget_and_submit(*arguments, **options):
        weights._given = None
        return submit(*arguments, **options)

    return forget_and_submit


@pytest.mark.skipif(not REAL, reason="RTM_WEIGHTS does not name the published weights")
@pytest.mark.filterwarnings("ignore")
def test_the_real_network_matches_transformers(tmp_path):
    torch, transformers = pytest.importorskip("torch"), pytest.importorskip("transformers")
    from PIL import Image

    weights.install_weights(REAL)
    config = transformers.Dinov2WithRegistersConfig(
        hidden_size=384, num_attention_heads=6, image_size=518, patch_size=14
    )
    config.save_pretrained(tmp_path / "reference")
    shutil.copy(REAL, tmp_path / "reference" / weights.FILE)
    reference = transformers.AutoModel.from_pretrained(tmp_path / "reference", use_kernels=False).eval()
    rgb = np.asarray(Image.open(sample_folder("tissue") / "tile_09.jpg"), np.float32)[:224, :280] / 255
    pixels = torch.tensor((rgb - backbone._MEAN) / backbone._SPREAD).permute(2, 0, 1)[None]
    expected = reference(pixels).last_hidden_state[0].detach().numpy()
    patches = backbone.cut_patches(rgb, 1)
    inputs = {"patches": patches.reshape(1, -1, 588), "positions": backbone._positions(*patches.shape[:2])}
    exact = backbone.runtime().InferenceSession(weights.graph_path(False)).run(None, inputs)[0][0]
    assert cosines(exact, expected).min() > 0.9999
    assert cosines(backbone.run_network(patches)[0], expected)[5:].mean() > 0.985
