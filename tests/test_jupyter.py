"""Notebooks whose input is refused, on a kernel that is spoken to as JupyterLab does."""

import nbformat
import numpy as np
import pytest
from jupyter_client import KernelManager
from jupyter_client.kernelspec import KernelSpecManager

from pemlife.commands.kernel import private_connection
from pemlife.core import InputError, shipped
from pemlife.jupyter import NO_RESULT, as_numbers


@pytest.fixture(scope="module")
def run_cell():
    """Runs a cell. Returns its status, and the text that is left under it."""

    def run(source):
        shown = []

        def show(message):
            content = message["content"]
            if "data" in content:
                shown.append(content["data"].get("text/plain", ""))
            elif "text" in content or "traceback" in content:
                shown.append(content.get("text") or "\n".join(content["traceback"]))

        reply = client.execute_interactive(source, stop_on_error=False, output_hook=show, timeout=120)
        return reply["content"]["status"], "".join(shown)

    with private_connection() as connection:
        manager = KernelManager(kernel_spec_manager=KernelSpecManager(kernel_dirs=[]), **connection)
        manager.start_kernel()
        client = manager.client()
        client.start_channels()
        client.wait_for_ready(timeout=120)
        yield run
        client.stop_channels()
        manager.shutdown_kernel(now=True)


def test_after_a_refusal_no_cell_of_notebook_11_shows_the_earlier_stack(run_cell):
    cells = nbformat.read(shipped("notebooks") / "11_where_the_voltage_went.ipynb", 4).cells
    parameters, imports, making, *showing = [cell.source for cell in cells if cell.cell_type == "code"]
    for source in (parameters, imports, "use_spectra = False", making, *showing):
        assert run_cell(source)[0] == "ok"
    run_cell("curves, cell = 'absent/FC1*', stack")
    status, shown = run_cell(making)
    assert status == "error" and shown.startswith("No file matches 'absent/FC1*'") and "\n" not in shown
    went_on = [source for source in showing if run_cell(source) != ("error", repr(NO_RESULT))]
    assert len(went_on) == 1 and "result" not in went_on[0]  # a worked example that reads no stack


@pytest.mark.parametrize("typed", ["0, 48", "0,48,", [0, 48], (0, "48"), np.array([0, 48])])
def test_a_list_may_be_typed_in_any_way(typed):
    assert as_numbers("stops_h", typed) == [0, 48]


def test_one_number_is_a_list_of_one_and_a_word_is_refused():
    assert as_numbers("loss_percent", 5) == [5]
    with pytest.raises(InputError, match="loss_percent takes numbers"):
        as_numbers("loss_percent", "5 %")
