"""Operators that mark one pixel, and crash or block if the file's name says so. As a script, it runs a batch."""

import os
import signal
import sys
import time
from dataclasses import dataclass, replace
from pathlib import Path

from colorops.errors import ColoropsError
from colorops.operators import Description, GroupModel, Operator, Options, run_operator
from colorops.operators.outputs import GroupOutput


class FakeOperator(Operator):
    """Appends a line to NAME.log beside the input for each fit."""

    @dataclass(frozen=True)
    class Parameters:
        value: int = 0

    name = "fake"

    def fit(self, proxy, auxiliary_inputs):
        path = Path(proxy.label)
        pid_path = path.with_suffix(".pid")
        with path.with_suffix(".log").open("a") as log:
            log.write("fit\n")
        if "crash" in path.stem:
            os.kill(os.getpid(), signal.SIGKILL)
        if "slow" in path.stem and not pid_path.exists():
            pid_path.with_suffix(".new").write_text(str(os.getpid()))
            pid_path.with_suffix(".new").rename(pid_path)
            deadline = time.monotonic() + 300
            while not path.with_suffix(".continue").exists() and time.monotonic() < deadline:
                time.sleep(0.01)
        return 1

    def apply(self, image, model, dtype):
        pixels = image.pixels.copy()
        pixels[0, 0] = self.parameters.value
        return replace(image, pixels=pixels)

    def describe(self, model):
        return Description({"group_size": model})


class TextOutput(GroupOutput):
    def write(self, file, request):
        file.write(request.render(request.encoding).encode())
        return []


class FakeGroupOperator(FakeOperator):
    """Groups files by their first letter, and lists each group's names in a text file."""

    name = "fake-group"
    group_outputs = (TextOutput("listing", "listing"),)

    def analyse(self, proxy, auxiliary_inputs, image_count):
        assert proxy.image.pixels.size
        (Path(proxy.label).parent / "analysed").touch()
        return Path(proxy.label).name

    def group(self, analyses, parallel_map):
        letters = sorted({name[0] for name in analyses})
        return [[index for index, name in enumerate(analyses) if name[0] == letter] for letter in letters]

    def fit_group(self, proxies, analyses):
        models = [ColoropsError("it is alone")] if len(analyses) == 1 else [len(analyses)] * len(analyses)
        return GroupModel(models, shared=" ".join(analyses))

    def render_output(self, kind, shared, proxies, dtype):
        return shared


if __name__ == "__main__":
    signal.signal(signal.SIGINT, signal.default_int_handler)  # a shell's background job inherits it as ignored
    input_directory, output_directory, report_path, *scheduler = sys.argv[1:]
    options = Options(out=output_directory, jobs=2, report=report_path, scheduler=next(iter(scheduler), None))
    try:
        sys.exit(not run_operator(FakeOperator, input_directory, options=options).ok)
    except KeyboardInterrupt:
        sys.exit(130)
