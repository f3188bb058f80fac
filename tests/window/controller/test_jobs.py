import threading

from rtm_core.memory import Memory
from rtm_napari.controller.jobs import Job, Workers


def test_a_job_does_not_give_way_to_one_that_waits_for_it(qtbot):
    workers, memory, answers = Workers(), Memory(1), []
    begun, wanted = threading.Event(), threading.Event()

    def shared(progress):
        begun.set()
        wanted.wait()
        progress("Fitting", 0, 1)
        return "words"

    def urgent(progress):
        wanted.set()
        return memory.get("key", lambda: "computed twice")

    def patient(progress):
        return memory.get("key", lambda: shared(progress))

    try:
        workers.submit(Job("prepare", lambda: patient, answers.append, patience=3600))
        begun.wait()
        workers.submit(Job("learn", lambda: urgent, answers.append, urgent=True))
        qtbot.waitUntil(lambda: workers.idle, timeout=30_000)
    finally:
        workers.close(wait_for="")
        workers.join()
    assert answers == ["words", "words"]
