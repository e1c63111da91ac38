"""Events of a table that show only in how its values oscillate."""

import numpy as np
import pandas as pd
import pytest
from tampering import tampered

import unburst
from unburst import InputError, Localizer
from unburst.features import Oscillations

RATE = 100


def tremor(seed, seconds=60):
    """A drifting hum, whose gain varies a thousandfold. In an event it is faster, and no louder."""
    rng = np.random.default_rng(seed)
    times = np.arange(seconds * RATE) / RATE
    starts = np.arange(4, seconds - 6, 7) + rng.uniform(0, 2, len(range(4, seconds - 6, 7)))
    events = [("tremor", start, start + rng.uniform(1.5, 2)) for start in starts]
    hertz = 9 + 3 * np.sin(times / 2 + seed)
    for _, start, end in events:
        hertz[(start <= times) & (times < end)] = rng.uniform(19, 23)
    values = np.sin(2 * np.pi * np.cumsum(hertz) / RATE) + rng.normal(0, 0.7, len(times))
    gain = 10 ** (seed % 4 + 0.3 * np.sin(times / 9))
    return pd.DataFrame({"time": times, "a": gain * values}), events


@pytest.fixture(scope="module")
def file(tmp_path_factory):
    tables, events = map(list, zip(*map(tremor, range(3)), strict=True))
    fitted = Localizer(components=8, dimensions=12).fit(tables, events, time_unit="s")
    fitted.save(file := tmp_path_factory.mktemp("tremor") / "model.unburst")
    table = tremor(7)[0]
    assert unburst.load(file).predict(table) == fitted.predict(table)
    return file


def assert_found(found, events):
    np.testing.assert_allclose([each.window for each in found], [e[1:] for e in events], atol=0.4)


def test_a_change_of_frequency_is_found_at_a_gain_that_training_never_saw(file):
    model, (table, events) = unburst.load(file), tremor(7)
    assert isinstance(model.model.extractor, Oscillations)
    found = model.predict(table)
    assert_found(found, events)
    assert {(each.low, each.high) for each in found} == {(None, None)}


@pytest.mark.filterwarnings("ignore::unburst.InputWarning")
@pytest.mark.parametrize("chunks", [1, 9, 300])
def test_gaps_move_no_event_and_a_stream_gives_the_same(file, chunks):
    """Between the two gaps lie fewer rows than a window takes."""
    model, (table, events) = unburst.load(file), tremor(7)
    table.loc[table.time >= 23.4, "time"] += 100
    table.loc[table.time >= 123.5, "time"] += 100
    table = table.drop(range(1000, 1003))
    events = [(label, a + 200 * (a > 23), b + 200 * (a > 23)) for label, a, b in events]
    assert_found(model.predict(table), events)
    stream, found = model.stream(all_candidates=True), []
    for rows in np.array_split(np.arange(len(table)), chunks):
        found += stream.push(table.iloc[rows])
    whole = model.predict(table, all_candidates=True)
    assert [each[1:] for each in [*found, *stream.flush()]] == [each[1:] for each in whole]


@pytest.mark.filterwarnings("ignore::unburst.InputWarning")
@pytest.mark.parametrize("value", [0.0, 5.0, 1e30])
def test_a_flat_table_has_no_events(file, value):
    assert unburst.load(file).predict(tremor(7)[0].assign(a=value)) == []


@pytest.mark.parametrize(("name", "value"), [("high", 90), ("contrast", ""), ("window", 1e6)])
def test_a_spectrogram_that_does_not_fit_the_table_is_refused(file, tmp_path, name, value):
    change = {("extractor", "spectrogram", name): value}
    with pytest.raises(InputError, match="damaged"):
        unburst.load(tampered(file, tmp_path / "bad", change))


@pytest.mark.filterwarnings("ignore::unburst.InputWarning")
def test_a_models_extractor_may_be_given_again_for_events(file, tmp_path):
    extractor, (table, events) = unburst.load(file).model.extractor, tremor(0)
    again = Localizer(extractor, components=8, dimensions=12).fit([table], [events])
    again.save(tmp_path / "again")
    assert unburst.load(tmp_path / "again").extractor == extractor
    assert_found(again.predict(tremor(7)[0]), tremor(7)[1])
    with pytest.raises(InputError, match="oscillations serve only for events"):
        unburst.Classifier(extractor=extractor).fit([table] * 4, list("abab"))


def heartbeats(patient):
    """The second lead shows each beat with a sign, a size and a level that are the patient's."""
    rng = np.random.default_rng(patient)
    times, events = np.arange(60 * RATE) / RATE, []
    beats = np.zeros(len(times))
    for number, middle in enumerate(np.arange(1, 59, 0.9)):
        width = 0.06 if number % 6 == 3 else 0.02
        phase = (times - middle) / width
        beats += (1 - phase**2) * np.exp(-(phase**2) / 2)
        if number % 6 == 3:
            events.append(("wide", middle - 0.2, middle + 0.2))
    first, second = beats + rng.normal(0, 0.05, (2, len(times)))
    gain, level = [(1, 0), (-3, 1), (9, -1), (-20, 6)][patient]
    return pd.DataFrame({"time": times, "one": first, "two": gain * second + level}), events


@pytest.mark.filterwarnings("ignore::unburst.InputWarning")
def test_a_channel_that_differs_between_groups_costs_little(tmp_path):
    rows = []
    for patient in range(4):
        table, events = heartbeats(patient)
        table.to_csv(tmp_path / f"{patient}.csv", index=False)
        rows += [(f"{patient}.csv", *event, patient) for event in events]
    table = pd.DataFrame(rows, columns=["path", "label", "start", "end", "group"])
    table[table.group < 3].to_csv(tmp_path / "train.csv", index=False)
    table[table.group == 3].to_csv(tmp_path / "test.csv", index=False)
    model = Localizer(components=8, dimensions=12).fit(tmp_path / "train.csv")
    assert [counts.f1 > 0.9 for counts in model.validation_.groups.values()] == [True] * 3
    assert model.evaluate(tmp_path / "test.csv").at_threshold.overall.f1 > 0.9
