import pytest

from rtm_napari.cli.app import main


@pytest.fixture
def rtm(capsys):
    """Runs a command, checks its exit status, and returns what it printed: its errors if it is to fail."""

    def run(*arguments, status=0):
        found = main(list(map(str, arguments)))
        out, err = capsys.readouterr()
        assert found == status, out + err
        return err if status else out

    return run
