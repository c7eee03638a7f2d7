"""Runs a Verilog simulator, or Yosys, on an exported folder. The folder is left as it was."""

import json
import re
import shutil
import subprocess
from pathlib import Path
from tempfile import TemporaryDirectory

_SIMULATORS = {
    "verilator": (
        ["verilator", "--binary", "-Wno-lint", "-O3", "testbench.v", "decoder.v"],
        ["obj_dir/Vtestbench"],
    ),
    "iverilog": (
        ["iverilog", "-g2012", "-o", "bench", "testbench.v", "decoder.v"],
        ["vvp", "-n", "bench"],
    ),
}
# Multipliers are counted before `synth` breaks them into gates. Memories stay whole, as macros.
_SYNTHESIS = """
read_verilog -sv decoder.v; hierarchy -top decoder; proc; flatten
tee -o words.json stat -json
synth -top decoder -run coarse:fine; techmap; opt -fast; abc; opt -fast; check -assert
tee -o gates.json stat -json
"""


def find_program(*names: str) -> str:
    """The first of these programs that is installed."""
    if found := next(filter(shutil.which, names), None):
        return found
    raise FileNotFoundError(f"this needs {' or '.join(names)}; run: apt install {names[0]}")


def find_simulator() -> str:
    return find_program(*_SIMULATORS)


def run_testbench(
    folder: str | Path, simulator: str | None = None, *, stalls: bool = False
) -> dict[str, int]:
    """Counts of windows, saturations and cycles a window. Raises if any output differs.

    :param simulator: "verilator" (version 5) or "iverilog", which starts sooner and runs slower.
    :param stalls: Whether to leave gaps between samples.
    """
    if simulator not in (None, *_SIMULATORS):
        raise ValueError(f"simulator must be {' or '.join(_SIMULATORS)}, not {simulator!r}")
    build, run = _SIMULATORS[find_program(simulator) if simulator else find_simulator()]
    with _copy_of(folder) as work:
        _run(build, work)
        output = _run(run + ["+stalls"] * stalls, work)
    if not (passed := re.search("^PASS (.*)", output, re.MULTILINE)):
        raise ValueError(f"the test bench in {folder} ended without a result; export it again")
    return {name: int(count) for name, count in re.findall(r"(\w+)=(\d+)", passed[1])}


def synthesise(folder: str | Path) -> dict[str, int]:
    """Yosys's counts of multipliers, generic gates, flip-flops and bits of memory."""
    with _copy_of(folder) as work:
        _run([find_program("yosys"), "-q", "-p", _SYNTHESIS], work)
        words, gates = (
            json.loads(Path(work, name).read_text())["design"]
            for name in ("words.json", "gates.json")
        )

    def count(statistics: dict, kinds: str) -> int:
        cells = statistics["num_cells_by_type"].items()
        return sum(number for kind, number in cells if re.match(kinds, kind))

    return {
        "multipliers": count(words, r"\$(mul|macc|div|mod|pow)"),
        "gates": count(gates, r"\$_(?!S?DFF)"),
        "flip_flops": count(gates, r"\$_S?DFF"),
        "memory_bits": words["num_memory_bits"],
    }


def _copy_of(folder: str | Path) -> TemporaryDirectory:
    """Tools leave files behind, and some cannot take a path with spaces."""
    folder = Path(folder).expanduser()
    if not (folder / "decoder.v").is_file():
        raise FileNotFoundError(f"{folder} holds no decoder.v; export a decoder there first")
    work = TemporaryDirectory()
    for path in (*folder.glob("*.v"), *folder.glob("*.mem")):
        shutil.copy(path, work.name)
    return work


def _run(command: list[str], folder: str) -> str:
    done = subprocess.run(command, cwd=folder, capture_output=True, text=True, errors="replace")
    if done.returncode:
        raise ValueError(f"{command[0]} failed: {(done.stdout + done.stderr).strip()[-600:]}")
    return done.stdout
