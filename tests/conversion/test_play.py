import copy

import gymnasium
import numpy as np
import pytest
import torch
from scipy import stats

import conversion
from conversion.breakout.game import LEFT
from conversion.breakout.matches import Rules, play_games
from conversion.breakout.players import as_player


def always(action):
    module = torch.nn.Linear(6400, 4)
    module.weight.data.zero_()
    module.bias.data = torch.eye(4)[action]
    return module


@pytest.fixture(scope="module")
def result(dqn):
    return conversion.play(dqn, 4, seed=3)


def test_the_score_is_the_bricks_that_gymnasium_counts(result):
    with gymnasium.make("ALE/Breakout-v5", repeat_action_probability=0.0) as emulator:
        emulator.reset(seed=0)
        steps = [emulator.step(action)[1:3] for action in result.actions[0]]
    assert sum(reward > 0 for reward, _ in steps) == result.scores[0] > 10
    assert [over for _, over in steps].index(True) == len(steps) - 1


def test_statistics_and_archive(result, tmp_path):
    assert result.interval == pytest.approx(
        stats.ttest_1samp(result.scores, 0).confidence_interval()
    )
    assert (result.distinct_games, result.cut.sum()) == (4, 0)
    result.save(tmp_path / "games.h5")
    loaded = conversion.Evaluation.load(tmp_path / "games.h5")["ann"]
    assert (repr(loaded), loaded.rules) == (repr(result), result.rules)
    assert np.array_equal(loaded.actions[2], result.actions[2])


def test_a_game_does_not_depend_on_those_beside_it(dqn, states):
    policy = conversion.convert(
        dqn, states, method="report", steps=30, neuron="adaptive-linear-escape"
    )
    together = list(play_games(policy, range(3), Rules("grayscale")))
    (alone,) = play_games(policy, [2], Rules("grayscale"))
    assert np.array_equal(alone.actions, together[2].actions)


def test_thresholds_can_be_left_to_grow_across_games(dqn, states):
    options = {"method": "report", "steps": 30, "neuron": "adaptive"}
    fresh, kept = (
        conversion.play(conversion.convert(dqn, states, reset_theta=x, **options), 2)
        for x in (True, False)
    )
    assert np.array_equal(fresh.actions[0], kept.actions[0])
    assert not np.array_equal(fresh.actions[1], kept.actions[1])


def test_the_ball_is_served_greedy_games_repeat_and_stuck_games_are_cut():
    greedy = conversion.play(always(LEFT), 2, protocol="greedy", state="binary")
    assert (greedy.distinct_games, greedy.cut.sum()) == (1, 0)
    assert conversion.play(always(LEFT), 2, patience=5, state="binary").cut.all()


def test_greedy_games_are_played_once_unless_chance_has_a_part(dqn, states):
    rules = Rules("grayscale", epsilon=0, random_start=False, patience=30)
    silent = conversion.convert(dqn, states[:9], readout="rate", scales=(1, 1), steps=1)
    for player, copied in ((as_player(dqn), True), (silent, False)):
        quick, watched = (
            list(play_games(player, range(3), rules, x)) for x in (None, lambda *_: 0)
        )
        assert [game.actions.tolist() for game in quick] == [x.actions.tolist() for x in watched]
        assert (quick[0].actions is quick[2].actions) == copied


def test_a_replay_shows_the_states_that_the_player_saw(dqn):
    seen, rules = [], Rules("grayscale", occlusion=2, patience=90)
    list(play_games(as_player(dqn), [0], rules, lambda states, _: seen.append(states[0])))
    played = conversion.play(dqn, 1, occlusion=2, patience=90)
    replayed = played.replay(0, 40, 80)
    assert replayed.states.any()
    assert np.array_equal(replayed.states.reshape(40, -1), seen[40:80])
    assert len(replayed.plot(5).axes) == 10
    assert played.replay(0, 0, 3).animate()._repr_html_().count("data:image/png") == 3
    with pytest.raises(ValueError, match="none from 9000"):
        played.replay(0, 9000)


def test_the_bar_hides_three_rows_from_the_bottom(dqn):
    seen = []
    rules = Rules("grayscale", occlusion=1, patience=200)
    list(play_games(as_player(dqn), [0], rules, lambda states, _: seen.append(states)))
    rows = np.concatenate(seen).reshape(-1, 80, 80).any(axis=(0, 2))
    assert rows[74:].tolist() == [True, True, False, False, False, True]


def test_the_shipped_agents_are_trained():
    for name in ("binary", "grayscale"):
        agent = conversion.load_agent(name)
        assert conversion.Recipe(**agent.recipe) == conversion.Recipe(state=name)
        assert conversion.play(agent, 3).mean > 15


@pytest.mark.parametrize("change", ["hook", "pre-hook", "forward"])
def test_a_change_to_a_plain_module_is_played(dqn, states, change):
    changed = copy.deepcopy(dqn)
    if change == "hook":
        changed[3].register_forward_hook(lambda module, inputs, output: -output)
    elif change == "pre-hook":
        changed[3].register_forward_pre_hook(lambda module, inputs: -inputs[0])
    else:
        changed[2].forward = torch.abs
    expected = changed(torch.from_numpy(states[:60])).argmax(dim=1).numpy()
    assert np.array_equal(as_player(changed).act(states[:60]), expected)
    assert not np.array_equal(as_player(dqn).act(states[:60]), expected)


def test_a_convolutional_agent_gets_images_and_a_function_is_refused(states):
    torch.manual_seed(0)
    agent = torch.nn.Sequential(torch.nn.Conv2d(1, 1, 40, 40, bias=False), torch.nn.Flatten())
    expected = agent(torch.from_numpy(states[:60]).view(-1, 1, 80, 80)).argmax(dim=1)
    assert as_player(agent).act(states[:60]).tolist() == expected.tolist()
    with pytest.raises(TypeError, match="not a function"):
        conversion.play(lambda states: 0, 1, state="binary")


@pytest.mark.filterwarnings("ignore:no output spikes")
def test_results_count_the_decisions_left_to_chance(dqn, states, tmp_path):
    silent = conversion.convert(dqn, states[:50], method="report", scales=(1e-3, 1e-3), steps=2)
    played = conversion.play(silent, 1, patience=30)
    played.save(tmp_path / "games.h5")
    assert played.random_decisions == played.steps.sum()
    assert "(100.0%) were random" in repr(conversion.Evaluation.load(tmp_path / "games.h5")["snn"])
    bars = conversion.occlude({"silent": silent}, 1, clear_games=1, positions=[5], workers=1)
    assert "(100.0%) were random" in repr(bars)


def test_a_player_that_scores_nothing_keeps_no_share():
    scores, clear = {"idle": np.zeros((1, 2))}, {"idle": np.zeros(2)}
    result = conversion.Occlusion(np.array([0]), scores, clear, {"idle": 0})
    assert np.isnan(result.summary()["idle"]["kept"])
    assert "%" not in repr(result)
