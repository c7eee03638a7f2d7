"""`ranvier breakout`: train, convert, play, tune and occlude."""

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import asdict, replace
from functools import partial
from pathlib import Path
from typing import Annotated, Any, Literal

from typer import Option, Typer

import conversion
import simulate
from experiments.cli.breakout_options import Agent, Conversion, Games, Machines, Protocol, numbers
from experiments.cli.common import Json, Out, Overwrite, Seed, grouped, report

app = Typer(help="A DQN that plays Breakout, and its spiking conversions.", no_args_is_help=True)


@app.command()
def train(
    state: Annotated[Literal["binary", "grayscale"], Option(help="What it sees.")] = "grayscale",
    preset: Annotated[
        Literal["default", "report"], Option(help="'report' is the report's Table 1.")
    ] = "default",
    steps: Annotated[int | None, Option(min=1, help="Train for this many steps.")] = None,
    games: Annotated[int | None, Option(min=1, help="Train for this many games.")] = None,
    checkpoint_every: Annotated[float, Option(min=0, help="In seconds.")] = 120,
    seed: Seed = 0,
    out: Out = None,
    overwrite: Overwrite = False,
    json: Json = False,
) -> None:
    """Train a DQN. After Ctrl-C or a kill, the same command resumes."""
    if steps and games:
        raise ValueError("give --steps or --games, not both")
    length = {"length": steps or games, "unit": "steps" if steps else "games"}
    recipe = conversion.Recipe.preset(preset, state=state, **(length if steps or games else {}))
    out = out or Path("results", f"{state}-{preset}-{seed}.h5")
    agent = conversion.train(
        recipe, out, seed=seed, checkpoint_every=checkpoint_every, overwrite=overwrite
    )
    scores, seconds = agent.data["training/scores"], agent.timing["training"]
    recent = float(scores[-100:].mean()) if len(scores) else None
    done = {"steps": agent.settings["steps"], "games": len(scores), "seconds": seconds}
    report(
        json,
        done | {"recent_mean": recent, "out": out},
        f"Trained for {done['steps']:,} steps and {len(scores):,} games in {seconds:,.0f} s.",
        *([] if recent is None else [f"The last games scored {recent:.1f} bricks on average."]),
        f"Wrote {out}",
    )


@app.command()
@grouped
def convert(
    *,
    agent: Agent = "grayscale",
    how: Conversion,
    sweep: Annotated[
        str | None, Option(help="Also plot the score at each of these steps, as 1,2,4,8,32.")
    ] = None,
    games: Games = 30,
    machines: Machines,
    seed: Seed = 0,
    out: Out = None,
    overwrite: Overwrite = False,
    json: Json = False,
) -> None:
    """Convert a DQN to a spiking policy, and report how faithful it is."""
    choices = how.settings(seed)
    counts = sorted(set(numbers(sweep, int, "--sweep") or ()))
    swept = {count: replace(how, steps=count).settings(seed) for count in counts}
    out = out or Path("results", f"{Path(agent).stem}-{how.method}-policy.h5")
    sweep_files = [simulate.archive.beside(out, ending) for ending in (".sweep.h5", ".png")]
    extras = sweep_files if swept else []
    with simulate.writing.claim(out, *extras, overwrite=overwrite) as claim:
        # An earlier sweep is of the policy that this one replaces.
        if simulate.archive.kind_of(sweep_files[0]) == "evaluation":
            claim.remove(*sweep_files, overwrite=overwrite)
        dqn = conversion.load_agent(agent)
        states = conversion.visited_states(dqn, seed=seed) if swept else None
        policy = conversion.convert(dqn, states, **choices)
        unseen = conversion.visited_states(policy, 5000, seed=seed ^ 1)
        findings = conversion.conversion_report(dqn, policy, unseen)
        policy.save(out, report=asdict(findings))
        values, lines = asdict(findings) | {"scales": policy.options.scales}, [repr(findings)]
        if swept:
            score: Any = partial(conversion.play, games=games, seed=seed, **machines.settings())
            ann = score(dqn)
            by_steps = {
                count: score(conversion.convert(dqn, states, **swept[count])) for count in swept
            }
            named = {"ann": ann} | {f"{count} steps": result for count, result in by_steps.items()}
            conversion.save_evaluations(named, extras[0])
            figure = conversion.plots.score_against_steps(by_steps, ann)
            figure.save(extras[1])
            values["sweep"] = {name: result.summary() for name, result in named.items()}
            lines += [f"{name}: {result!r}" for name, result in named.items()]
    report(json, values | {"out": out}, *lines, *(f"Wrote {path}" for path in (out, *extras)))


@app.command()
@grouped
def play(
    *,
    agent: Agent = "grayscale",
    network: Annotated[Literal["ann", "snn"], Option(help="The DQN or its conversion.")] = "snn",
    policy: Annotated[Path | None, Option(help="Play this file from `convert` instead.")] = None,
    games: Games = 100,
    protocol: Protocol = "random",
    epsilon: Annotated[
        float | None, Option(min=0, max=1, help="The chance of a random action.")
    ] = None,
    how: Conversion,
    machines: Machines,
    seed: Seed = 0,
    out: Out = None,
    overwrite: Overwrite = False,
    json: Json = False,
) -> None:
    """Play Breakout and report the bricks per game."""
    choices, outputs = how.settings(seed), [out] if out else []
    if (policy or network == "ann") and how != Conversion():
        raise ValueError("options of a conversion do not apply to --network ann or to --policy")
    if policy and (network == "ann" or agent != "grayscale"):
        raise ValueError("give --policy alone, without --agent or --network ann")
    with simulate.writing.claim(out, overwrite=overwrite):
        player: Any = conversion.Policy.load(policy) if policy else conversion.load_agent(agent)
        if network == "snn" and not policy:
            player = conversion.convert(player, **choices)
        result = conversion.play(
            player, games, seed=seed, protocol=protocol, epsilon=epsilon, **machines.settings()
        )
        if out:
            result.save(out)
    values = result.summary() | {"player": result.player, "seed": seed}
    report(json, values, repr(result), *(f"Wrote {path}" for path in outputs))


@app.command()
@grouped
def tune(
    *,
    agent: Agent = "grayscale",
    objective: Annotated[
        Literal["reward", "agreement"], Option(help="Mean bricks, or matching the DQN's choices.")
    ] = "reward",
    particles: Annotated[int, Option(min=1)] = 12,
    iterations: Annotated[int, Option(min=1)] = 20,
    games: Games = 100,
    race: Annotated[bool, Option(help="Stop a point's games once it is clearly behind.")] = True,
    tune_beta: Annotated[bool, Option("--tune-beta", help="Search beta too.")] = False,
    how: Conversion,
    machines: Machines,
    seed: Seed = 0,
    out: Out = None,
    overwrite: Overwrite = False,
    json: Json = False,
) -> None:
    """Search the weight scales with a swarm. After Ctrl-C or a kill, the same command resumes."""
    settings = how.settings(seed) | machines.settings()
    out = out or Path("results", f"{Path(agent).stem}-{how.method}-tuning.h5")
    with _picture_of_job(out, overwrite) as picture:
        result = conversion.tune(
            conversion.load_agent(agent),
            objective=objective,
            particles=particles,
            iterations=iterations,
            games=games,
            race=race,
            tune_beta=tune_beta,
            out=out,
            overwrite=overwrite,
            **settings,
        )
        result.plot().save(picture)
    values = {name: value for name, value in vars(result).items() if name != "policy"}
    report(json, values | {"out": out}, repr(result), f"Wrote {out}", f"Wrote {picture}")


@app.command()
@grouped
def occlude(
    *,
    agent: Agent = "grayscale",
    games: Games = 100,
    clear_games: Annotated[int, Option(min=1, help="At least this many with no bar.")] = 100,
    stride: Annotated[int, Option(min=1, help="Rows from one position to the next.")] = 1,
    protocol: Protocol = "random",
    how: Conversion,
    machines: Machines,
    seed: Seed = 0,
    out: Out = None,
    overwrite: Overwrite = False,
    json: Json = False,
) -> None:
    """Play a DQN and its conversion with three rows hidden. The same command resumes."""
    choices = how.settings(seed)
    out = out or Path("results", f"{Path(agent).stem}-{how.method}-occlusion.h5")
    with _picture_of_job(out, overwrite) as picture:
        dqn = conversion.load_agent(agent)
        result = conversion.occlude(
            {"ANN": dqn, "SNN": conversion.convert(dqn, **choices)},
            games,
            clear_games=clear_games,
            positions=conversion.POSITIONS[::stride],
            seed=seed,
            protocol=protocol,
            out=out,
            overwrite=overwrite,
            **machines.settings(),
        )
        result.plot().save(picture)
    values = result.summary() | {"positions": result.positions, "out": out}
    report(json, values, repr(result), f"Wrote {out}", f"Wrote {picture}")


@contextmanager
def _picture_of_job(out: Path, overwrite: bool) -> Iterator[Path]:
    """A picture may exist only as part of a job that is resumed, and goes once it is outdated."""
    picture = simulate.archive.beside(out, ".png")
    before = out.stat().st_mtime_ns if out.exists() else None
    with simulate.writing.claim(picture, overwrite=overwrite or out.exists()):
        try:
            yield picture
        except BaseException:
            if out.exists() and out.stat().st_mtime_ns != before:
                picture.unlink(missing_ok=True)
            raise
