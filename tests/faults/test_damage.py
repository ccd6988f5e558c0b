"""The short form of benchmarks/damage.py."""

from benchmarks import damage


def test_random_damage_never_spreads_and_is_repaired(tmp_path):
    tally = damage.run(tmp_path, damages=4, seed=0)
    assert (tally["repaired"], tally["before start"], tally["while serving"]) == (4, 1, 3)
