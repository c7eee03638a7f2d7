"""Runs a Verilog simulator, or Yosys, on an exported folder. The folder is left as it was."""

import json
import re
import shutil
import subprocess
from itertools import zip_longest
from pathlib import Path
from tempfile import TemporaryDirectory

# The start of the command that builds a test bench, and the command that runs it.
_SIMULATORS = {
    "verilator": (
        ["verilator", "--binary", "-Wno-fatal", "-Wno-lint", "-O3", "-o", "bench", "--top-module"],
        ["obj_dir/bench"],
    ),
    "iverilog": (["iverilog", "-g2012", "-o", "bench", "-s"], ["vvp", "-n", "bench"]),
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
    [output] = simulate(
        folder, "testbench", ["decoder.v"], simulator, ["+stalls"] if stalls else []
    )
    if not (passed := re.search("^PASS (.*)", output, re.MULTILINE)):
        raise ValueError(f"the test bench in {folder} ended without a result; export it again")
    return {name: int(count) for name, count in re.findall(r"(\w+)=(\d+)", passed[1])}


def run_chain(folder: str | Path, simulator: str | None = None) -> dict[str, int]:
    """Simulate `chain.v` in real time, and count its windows. Raises unless it equals Python.

    Args:
        folder: From `export`.
        simulator: "verilator" (version 5) or "iverilog". By default the first that is installed.
    """
    expected = Path(folder, "chain_expected.txt").expanduser().read_text().splitlines()
    [output] = simulate(folder, "chain_testbench", ["chain.v"], simulator, [])
    lines = re.findall("^(?:window|end) .*", output, re.MULTILINE)
    for line, right in zip_longest(lines, [*expected, "end dropped=0 late=0"], fillvalue=""):
        if line != right:
            raise ValueError(f"chain.v gave '{line[:80]}' where Python gives '{right[:80]}'")
    return {"windows": len(expected)}


def simulate(
    folder: str | Path, bench: str, sources: list[str], simulator: str | None, *runs: list[str]
) -> list[str]:
    """What the module `bench`, in the file of that name, prints with each list of arguments."""
    if simulator not in (None, *_SIMULATORS):
        raise ValueError(f"simulator must be {' or '.join(_SIMULATORS)}, not {simulator!r}")
    build, start = _SIMULATORS[find_program(simulator) if simulator else find_simulator()]
    with copy_of(folder) as work:
        run([*build, bench, f"{bench}.v", *sources], work)
        return [run(start + arguments, work) for arguments in runs]


def synthesise(folder: str | Path) -> dict[str, int]:
    """Yosys's counts of multipliers, generic gates, flip-flops and bits of memory."""
    with copy_of(folder) as work:
        run([find_program("yosys"), "-q", "-p", _SYNTHESIS], work)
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


def copy_of(folder: str | Path) -> TemporaryDirectory:
    """Tools leave files behind, and some cannot take a path with spaces."""
    folder = Path(folder).expanduser()
    if not (folder / "decoder.v").is_file():
        raise FileNotFoundError(f"{folder} holds no decoder.v; export a decoder there first")
    work = TemporaryDirectory()
    for path in (*folder.glob("*.v"), *folder.glob("*.mem"), *folder.glob("chain_expected.txt")):
        shutil.copy(path, work.name)
    return work


def run(command: list[str], folder: str, name: str = "") -> str:
    done = subprocess.run(command, cwd=folder, capture_output=True, text=True, errors="replace")
    if done.returncode:
        raise ValueError(
            f"{name or command[0]} failed: {(done.stdout + done.stderr).strip()[-600:]}"
        )
    return done.stdout
