"""A real viewer for each test. A widget that outlives it, or an error nobody asked for, fails the test."""

import gc
import time

import pytest
from qtpy.QtCore import QCoreApplication, QEvent, QTimer
from qtpy.QtWidgets import QApplication

PATIENCE_SECONDS = 300
"""The first run compiles numba kernels."""


def _delete_later_now():
    QCoreApplication.sendPostedEvents(None, QEvent.Type.DeferredDelete)


def _own_windows():
    """Top-level widgets that are the plugin's, or that hold one of its widgets."""
    return {
        widget.window()
        for widget in QApplication.allWidgets()
        if type(widget).__module__.startswith("rtm_napari")
    }


@pytest.hookimpl(wrapper=True, tryfirst=True)
def pytest_runtest_teardown(item):
    """Runs around the teardown of pytest-qt, which deletes the widgets given to `qtbot.addWidget`."""
    yield
    if QApplication.instance():
        _delete_later_now()
        if _own_windows():
            gc.collect()
        leaked = list(_own_windows())
        names = [type(widget).__name__ for widget in leaked]
        for widget in leaked:
            widget.deleteLater()
        _delete_later_now()
        assert not names, f"Leaked widgets: {names}"


@pytest.fixture
def viewer(qtbot, monkeypatch):
    import napari
    from napari._qt.dialogs.qt_notification import NapariQtNotification
    from napari.settings import get_settings

    get_settings().application.save_window_geometry = False
    monkeypatch.setattr(NapariQtNotification, "show", lambda self: self.deleteLater())
    # napari collects garbage whenever a layer goes, which would take most of the time of these tests.
    gc.freeze()
    viewer = napari.Viewer(show=False)
    yield viewer
    if viewer in napari.Viewer._instances:
        viewer.close()
    gc.unfreeze()
    # A closed window's activity dialog stays subscribed, which raises under PySide6.
    napari.utils.progress._all_instances.events.changed.disconnect()
    _delete_later_now()


@pytest.fixture
def errors():
    """The messages of the errors shown to the user. Clear the list once a test has checked them."""
    from napari.utils.notifications import notification_manager

    shown, raised = [], []

    def record(notification):
        if str(notification.severity) == "error":
            shown.append(notification.message)
            raised.extend(filter(None, [getattr(notification, "exception", None)]))

    notification_manager.notification_ready.connect(record)
    yield shown
    notification_manager.notification_ready.disconnect(record)
    notification_manager.records.clear()
    if raised:
        raise raised[0]
    assert not shown


@pytest.fixture
def controller(viewer, errors):
    from rtm_napari.controller.controller import Controller
    from rtm_napari.layers.canvas import Canvas

    controller = Controller(viewer)
    Canvas.of(controller)
    yield controller
    controller.close()
    controller.workers.join()


@pytest.fixture
def settle(controller):
    """Run the event loop until no worker is busy and no single-shot timer of the controller's is due."""

    def settle():
        deadline, quiet = time.monotonic() + PATIENCE_SECONDS, 0
        while quiet < 3:
            assert time.monotonic() < deadline, [job.channel for job in controller.workers.jobs()]
            QApplication.processEvents()
            due = any(timer.isSingleShot() and timer.isActive() for timer in controller.findChildren(QTimer))
            quiet = quiet + 1 if controller.workers.idle and not due else 0
            time.sleep(0.002)

    return settle


@pytest.fixture
def show(controller, settle):
    """Open a project in the controller, wait for its first image, and return the controller."""

    def show(project):
        controller.set_project(project)
        settle()
        return controller

    return show


@pytest.fixture
def user(qtbot, viewer, controller, settle, monkeypatch):
    """Someone at a window of 1366 × 768 in which the plugin was opened from napari's menu."""
    from rtm_napari.dock import Session
    from rtm_napari.launch import open_dock
    from rtm_napari.widgets import dialogs
    from window.user import User

    Session(controller)
    dock = open_dock(viewer)
    viewer.window.resize(1366, 768)
    with qtbot.waitExposed(viewer.window._qt_window):
        viewer.show()
    user = User(dock, settle)
    for name in ("folder", "file", "files", "new_file", "text", "item", "color", "choice", "several"):
        monkeypatch.setattr(dialogs, name, user.answer)
    return user


@pytest.fixture
def classic(monkeypatch, controller):
    """New projects get classic features, computed only when a test needs them."""
    from rtm_core import Project

    scratch = Project.scratch
    monkeypatch.setattr(Project, "scratch", lambda: scratch(features="classic"))
    monkeypatch.setattr(controller, "prepare", lambda: None)
