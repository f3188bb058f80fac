"""`--scheduler`, on a real dask cluster on this machine's loopback interface."""

import logging
import socket

import numpy as np
import pytest
from PIL import Image

from rtm_core import Project, RtmError, cluster
from rtm_core.project.storage.cache import DiskCache
from rtm_napari.cli.app import main

distributed = pytest.importorskip("distributed")
psutil = pytest.importorskip("psutil")


def masks(folder):
    return {path.name: np.asarray(Image.open(path)).tolist() for path in folder.glob("*.png")}


def test_a_cluster_gives_the_same_masks_even_if_a_worker_dies(trained, scenes, tmp_path):
    images, killed = scenes / "images", []
    trained.predict(images, tmp_path / "here")
    options = {"host": "127.0.0.1", "dashboard_address": None, "silence_logs": logging.CRITICAL}
    options["scheduler_kwargs"] = {"dashboard_address": "127.0.0.1:0", "dashboard": False}
    with distributed.LocalCluster(n_workers=2, threads_per_worker=1, **options) as local:
        address, victim = local.scheduler_address, psutil.Process(local.workers[0].pid)

        arguments = ["init", tmp_path / "new", images, "--features", "classic", "--scheduler", address]
        assert main(list(map(str, arguments))) == 0
        assert len(list((tmp_path / "new" / "cache").glob("*-*.npz"))) == 12

        def kill_a_worker(stage, done, total):
            if stage == "Exporting" and done == 1:
                victim.kill()
                killed.append(victim.pid)

        trained.predict(images, tmp_path / "there", kill_a_worker, scheduler=address)
    assert killed
    assert len(masks(tmp_path / "there")) == 12
    assert masks(tmp_path / "there") == masks(tmp_path / "here")
    new = Project.open(tmp_path / "new").snapshot()
    assert np.array_equal(
        new.segmenter.prepared(new.tiles("scene_01")[0]).regions, trained.regions("scene_01")
    )


def test_an_address_with_no_scheduler_is_named(small, monkeypatch):
    monkeypatch.setattr(cluster, "CONNECT_SECONDS", 0.3)
    with socket.socket() as ours:
        ours.bind(("127.0.0.1", 0))
        address = "tcp://{}:{}".format(*ours.getsockname())
        with pytest.raises(RtmError, match=f"No dask scheduler answers at {address}"):
            small.prepare(scheduler=address)


def test_a_cache_file_that_nfs_remembers_as_missing_is_found(small, monkeypatch):
    monkeypatch.setattr(DiskCache, "has", lambda self, key: False)
    assert small.prepare() == {}
    assert len(list((small.folder / "cache").glob("*-*.npz"))) == 3
